package helm

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/platform/charset"
	"github.com/gitopsd/gitopsd/internal/source/manifest"
	"github.com/gitopsd/gitopsd/internal/source/render/job"
)

const valuesFile = "values.yaml"

// ownValues matches the values of a chart and of its unpacked subcharts.
var ownValues = regexp.MustCompile(`^(charts/[^/]+/)*values\.yaml$`)

// loadForRelease loads the chart, and asks for the rest of a partial one only
// if something could read it. Teams keep every environment's values in the
// chart's folder, and a change to one should not render all the others.
func loadForRelease(work *Job, host job.Host, out *job.Collector) (*chart.Chart, error) {
	loaded, err := loadWithDependencies(work.Chart, host, out)
	if err != nil || !work.Chart.Partial || (!chartMentionsFiles(loaded) && !valuesMentionFiles(work)) {
		return loaded, err
	}
	if work.Chart, err = host.ReadChart(job.ChartRef{Dir: work.Chart.Dir}); err != nil {
		return nil, err
	}
	return loadWithDependencies(work.Chart, host, out)
}

func mentionsFiles(data []byte) bool { return bytes.Contains(charset.ToUTF8(data), []byte("Files")) }

func chartMentionsFiles(c *chart.Chart) bool {
	return slices.ContainsFunc(c.Dependencies(), chartMentionsFiles) ||
		slices.ContainsFunc(c.Raw, func(file *common.File) bool {
			return (file.Name == valuesFile || strings.HasPrefix(file.Name, "templates/")) && mentionsFiles(file.Data)
		})
}

// valuesMentionFiles matters because `tpl` runs values as templates.
func valuesMentionFiles(work *Job) bool {
	inFile := func(file job.File) bool { return mentionsFiles(file.Data) }
	inParameter := func(p api.HelmParameter) bool { return mentionsFiles([]byte(p.Value)) }
	return slices.ContainsFunc(slices.Concat(work.Values, work.FileValues), inFile) ||
		slices.ContainsFunc(work.Parameters, inParameter)
}

func load(source job.Chart, limits manifest.Limits) (*chart.Chart, error) {
	files := make([]*archive.BufferedFile, len(source.Files))
	for i, file := range source.Files {
		files[i] = &archive.BufferedFile{Name: file.Name, Data: charset.ToUTF8(file.Data)}
		// A downloaded chart is not the user's to mend.
		if source.Dir != "" && ownValues.MatchString(file.Name) {
			if err := limits.Check(path.Join(source.Dir, file.Name), files[i].Data); err != nil {
				return nil, err
			}
		}
	}
	loaded, err := parseChart(files)
	if err != nil {
		return nil, loadError(source, limits, err)
	}
	return loaded, nil
}

func loadWithDependencies(source job.Chart, host job.Host, out *job.Collector) (*chart.Chart, error) {
	loaded, err := load(source, out.Limits)
	if err != nil {
		return nil, err
	}
	for _, dependency := range missing(loaded) {
		subchart, err := fetch(source, loaded, dependency, out.Limits, host)
		if err != nil {
			return nil, fmt.Errorf("dependency %s of chart %s: %w", dependency.Name, loaded.Name(), err)
		}
		for _, nested := range missing(subchart) {
			out.Warnf("dependency %s of subchart %s is left out, as by Helm: it is not in that chart's charts folder",
				nested.Name, subchart.Name())
		}
		// Two aliases of one chart need it once.
		if !slices.ContainsFunc(loaded.Dependencies(), func(other *chart.Chart) bool {
			return other.Name() == subchart.Name() && other.Metadata.Version == subchart.Metadata.Version
		}) {
			loaded.AddDependency(subchart)
		}
	}
	return loaded, nil
}

// loadError prefers a message that has the file's path and line, and quotes nothing.
func loadError(source job.Chart, limits manifest.Limits, err error) error {
	for _, file := range source.Files {
		if path.Base(file.Name) == valuesFile && strings.Contains(err.Error(), "cannot load values.yaml") {
			named := job.File{Name: path.Join(source.Dir, file.Name), Data: file.Data}
			if _, err := V4.ParseValues(named, limits); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("loading the chart: %w", err)
}

// missing returns the declared dependencies that charts/ does not hold.
func missing(c *chart.Chart) []*chart.Dependency {
	return slices.DeleteFunc(slices.Clone(c.Metadata.Dependencies), func(dependency *chart.Dependency) bool {
		return slices.ContainsFunc(c.Dependencies(), func(vendored *chart.Chart) bool {
			return vendored.Name() == dependency.Name
		})
	})
}

// fetch does for one dependency what `helm dependency build` does.
func fetch(
	source job.Chart, parent *chart.Chart, dependency *chart.Dependency, limits manifest.Limits, host job.Host,
) (*chart.Chart, error) {
	ref := job.ChartRef{Repository: dependency.Repository, Name: dependency.Name}
	sibling, isSibling := strings.CutPrefix(dependency.Repository, "file://")
	switch {
	case dependency.Repository == "", isSibling && source.Dir == "":
		return nil, fmt.Errorf("it is not in the chart's charts folder, and %q is no repository to get it from",
			dependency.Repository)
	case isSibling && path.IsAbs(sibling):
		return nil, fmt.Errorf("%s is outside the repository", dependency.Repository)
	case isSibling:
		ref = job.ChartRef{Dir: path.Join(source.Dir, sibling)}
	default:
		var err error
		if ref.Version, err = lockedVersion(parent.Lock, dependency); err != nil {
			return nil, err
		}
	}
	files, err := host.ReadChart(ref)
	if err != nil {
		return nil, err
	}
	subchart, err := load(files, limits)
	if err != nil {
		return nil, err
	}
	if subchart.Name() != dependency.Name || !satisfies(subchart.Metadata.Version, dependency) {
		return nil, fmt.Errorf("%s holds %s %s, not version %s",
			dependency.Repository, subchart.Name(), subchart.Metadata.Version, dependency.Version)
	}
	return subchart, nil
}

func lockedVersion(lock *chart.Lock, dependency *chart.Dependency) (string, error) {
	if lock == nil {
		return dependency.Version, nil
	}
	for _, locked := range lock.Dependencies {
		if locked != nil && locked.Name == dependency.Name && satisfies(locked.Version, dependency) {
			return locked.Version, nil
		}
	}
	return "", fmt.Errorf("the lock file has no version of it that matches %q; run `helm dependency "+
		"update` and commit Chart.lock", dependency.Version)
}

func satisfies(version string, dependency *chart.Dependency) bool {
	return dependency.Version == "" || dependency.Version == version ||
		chartutil.IsCompatibleRange(dependency.Version, version)
}
