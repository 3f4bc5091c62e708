// Package job holds what passes between the renderer and its engines, which
// mostly run in another process: the source, the work, the questions it raises, and the outcome.
package job

import (
	"crypto/sha256"

	"github.com/gitopsd/gitopsd/internal/source/render/shape"
)

// Root is where an engine sees the source's own repository. The repositories of
// remote bases stand beside it, each in a top-level folder of its own. The name
// is odd so that Display finds it in no URL.
const Root = "/~source"

// File is a named piece of content.
type File struct {
	Name string
	Data []byte
}

// Encrypted is a file that is encrypted with SOPS.
type Encrypted struct {
	File
	// IntoSecret says that its values go only into a Secret.
	IntoSecret bool
}

// Capabilities is what a chart is told about the cluster.
type Capabilities struct {
	// KubeVersion is Helm's own default if empty.
	KubeVersion string
	APIVersions []string
	// Discovered says that APIVersions is a cluster's whole list. Otherwise it adds to Helm's defaults.
	Discovered bool
}

// Chart is a chart's files, named from its folder.
type Chart struct {
	// Dir is the folder that Host.ReadChart reads this chart from; empty for a download.
	Dir   string
	Files []File
	// Partial says that files were left out which only `.Files` could read.
	Partial bool
}

// ChartRef names a chart by its folder, or by repository, name and version range.
type ChartRef struct {
	Dir string
	// Partial allows a Partial answer.
	Partial                   bool
	Repository, Name, Version string
}

// Object is one rendered Kubernetes object.
type Object struct {
	JSON []byte
	// File is the manifest, template or kustomization that it came from.
	File string
	// Fixed is the object as rendered with random and clock functions fixed, if that differs from JSON.
	Fixed []byte
	// Unstable maps the JSON pointer of each field that depends on those functions to a digest of its fixed rendering.
	Unstable map[string]string
	// Shapes holds the shape of each of those that is text. A Secret's data is decoded first.
	Shapes map[string]shape.Shape
	// Text identifies the engine's output that JSON is the decoding of. Whoever changes JSON clears it.
	Text Digest
}

// Digest identifies a piece of an engine's output. The zero value identifies none.
type Digest [sha256.Size]byte

// Output is the outcome of a job that succeeded.
type Output struct {
	Objects  []Object
	Warnings []string
	// CopiesFields says that the job may have copied values from one object into another.
	CopiesFields bool
	// IgnoresAPIVersions says that the job was given the cluster's API versions and cannot have read them.
	IgnoresAPIVersions bool
}

// Node is what stands at a path.
type Node struct {
	// Path is absolute, with all links resolved. It is empty if nothing is there.
	Path  string
	IsDir bool
	Data  []byte
}

// Host answers an engine's questions. It is an engine's only way to the world,
// and records what was asked. Paths are absolute.
type Host interface {
	// Open returns one Node for each path.
	Open(paths ...string) ([]Node, error)
	ReadChart(ref ChartRef) (Chart, error)
	// Mount returns the folder in which a Git repository can be read at a revision.
	Mount(repoURL, revision string) (string, error)
	// Download reads a URL, if the setting of argocd-cm lists its scheme.
	Download(url, setting string) ([]byte, error)
	// Decrypt returns a file's plain text. The keys stay with the host.
	Decrypt(file Encrypted) ([]byte, error)
	// Decoded returns the objects of this source's last rendering, by their Text.
	Decoded() map[Digest][]byte
}
