// Package directory renders a plain folder: its manifests and Jsonnet programs.
package directory

import (
	"bytes"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/platform/charset"
	"github.com/gitopsd/gitopsd/internal/source/manifest"
	"github.com/gitopsd/gitopsd/internal/source/render/job"
)

// skipMarker, anywhere in a file, keeps it from being read as a manifest.
const skipMarker = "+argocd:skip-file-rendering"

// IsManifest reports whether a file's name says YAML or JSON.
func IsManifest(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return extension == ".yaml" || extension == ".yml" || extension == ".json"
}

// IsJsonnet reports whether a file's name says that it is a Jsonnet program.
func IsJsonnet(name string) bool { return strings.EqualFold(path.Ext(name), ".jsonnet") }

// Job is a folder of manifests and Jsonnet programs.
type Job struct {
	// Path is the folder within the repository, as are the names of Files.
	Path    string
	Files   []job.File
	Jsonnet api.Jsonnet
}

func (j *Job) hasProgram() bool {
	return slices.ContainsFunc(j.Files, func(file job.File) bool { return IsJsonnet(file.Name) })
}

// Sandboxed implements job.Job.
func (j *Job) Sandboxed() bool {
	size := 0
	for _, file := range j.Files {
		size += len(file.Data)
	}
	return size > manifest.InProcessSize || j.hasProgram()
}

// Render decodes each file in turn.
func (j *Job) Render(_ context.Context, host job.Host, limits manifest.Limits) (job.Output, error) {
	out := job.Collector{Limits: limits, Decoded: host.Decoded()}
	for _, file := range j.Files {
		data := charset.ToUTF8(file.Data)
		if bytes.Contains(data, []byte(skipMarker)) {
			continue
		}
		isProgram := IsJsonnet(file.Name)
		if isProgram {
			var err error
			if data, err = evaluate(j, file.Name, data, host); err != nil {
				return job.Output{}, err
			}
		}
		err := out.Add(file.Name, data)
		if errors.Is(err, manifest.ErrEncrypted) && !isProgram {
			if data, err = host.Decrypt(job.Encrypted{File: file}); err == nil {
				err = out.Add(file.Name, data)
			}
		}
		// Folders often hold other tools' YAML too.
		if err != nil && (isProgram || !errors.Is(err, manifest.ErrUnrelated)) {
			return job.Output{}, err
		}
	}
	return out.Output, nil
}
