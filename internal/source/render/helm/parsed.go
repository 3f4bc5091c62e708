package helm

import (
	"crypto/sha256"
	"fmt"

	"github.com/mitchellh/copystructure"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/gitopsd/gitopsd/internal/platform/cache"
)

// Many Applications release the same chart, so a process keeps what it has parsed. An entry is found by a
// digest of its whole input, so only a job that has that input gets it. The sizes are those of the text.
var (
	parsedCharts    = cache.NewSized[[sha256.Size]byte, *chart.Chart](4 << 20)
	compiledSchemas = cache.NewSized[[sha256.Size]byte, compiledSchema](512 << 10)
)

// parseChart is Helm's loader. The caller may change the result.
func parseChart(files []*archive.BufferedFile) (*chart.Chart, error) {
	hash := sha256.New()
	for _, file := range files {
		fmt.Fprintf(hash, "%q %d\n", file.Name, len(file.Data))
		hash.Write(file.Data)
	}
	key := [sha256.Size]byte(hash.Sum(nil))
	parsed, found := parsedCharts.Get(key)
	if !found {
		var err error
		if parsed, err = loader.LoadFiles(files); err != nil {
			return nil, err
		}
		parsedCharts.Add(key, parsed, sizeOf(parsed))
	}
	return copyChart(parsed)
}

// sizeOf counts a packed subchart by its content.
func sizeOf(c *chart.Chart) (size int) {
	for _, file := range c.Raw {
		size += len(file.Data)
	}
	for _, subchart := range c.Dependencies() {
		size += sizeOf(subchart)
	}
	return size
}

// copyChart shares only the files. Helm changes the rest while it resolves dependencies, and so can a template.
func copyChart(c *chart.Chart) (*chart.Chart, error) {
	metadata, err := copystructure.Copy(c.Metadata)
	if err != nil {
		return nil, err
	}
	copied := *c
	copied.Metadata = metadata.(*chart.Metadata)
	copied.Values = runtime.DeepCopyJSON(c.Values)
	copied.SetDependencies()
	for _, subchart := range c.Dependencies() {
		subchart, err := copyChart(subchart)
		if err != nil {
			return nil, err
		}
		copied.AddDependency(subchart)
	}
	return &copied, nil
}
