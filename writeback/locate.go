package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/app/project"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/image/config"
	"github.com/gitopsd/gitopsd/internal/source/render"
	"github.com/gitopsd/gitopsd/internal/source/render/directory"
	"github.com/gitopsd/gitopsd/writeback/internal/proof"
)

// place is where one version is recorded.
type place struct {
	// source is a position among the Application's sources, and kind that source's type.
	source int
	kind   api.SourceType
	// scope is the source whose objects the place decides, or proof.AllSources if the image has no other place.
	scope int
	// inGit is false for the Application itself.
	inGit bool
	// path is the file, or the folder of the manifests.
	path string
	// manifests are the files of a plain directory, or those that may name a chart.
	manifests []string
}

func (p place) describe() string { return cmp.Or(p.path, "the Application") }

var kustomizationFiles = konfig.RecognizedKustomizationFileNames()

// locate finds the places for the tasks of one Application. It returns all tasks, with
// one for each place, and those of them that have a place.
func (w *Writer) locate(ctx context.Context, tasks []*task) (all, located []*task) {
	if len(tasks) == 0 {
		return nil, nil
	}
	app := tasks[0].app
	rendered, renderErr := w.config.Render(ctx, app, nil)
	for _, t := range tasks {
		t.rendered = rendered
		var places []place
		err := w.permit(t)
		if err == nil {
			l := locator{task: t, sources: app.Spec.AllSources(), instance: app.InstanceName(w.config.Store.Namespace)}
			places, err = l.findDespite(ctx, renderErr)
		}
		if err != nil {
			t.fail(err)
			all = append(all, t)
		}
		for _, p := range places {
			placed := *t
			placed.place = p
			located = append(located, &placed)
		}
	}
	elsewhere := func(t *task) bool { return t.destination() != located[0].destination() }
	all = append(all, located...)
	reverts := slices.ContainsFunc(tasks, func(t *task) bool { return t.failed != nil })
	switch {
	case !tasks[0].selected.Whole || reverts:
	case len(all) > len(located):
		return all, failEach(located, errRestOfRelease)
	case slices.ContainsFunc(located, elsewhere):
		return all, failEach(located, errors.New("its release cannot be written at once, because the versions are kept "+
			"in different repositories, branches or the Application itself; keep them in one place"))
	}
	return all, located
}

// failEach returns the tasks that are left, which are none.
func failEach(tasks []*task, err error) []*task {
	for _, t := range tasks {
		t.fail(err)
	}
	return nil
}

// destination is equal for tasks of one Application that are written at once.
func (t *task) destination() [5]string {
	if !t.place.inGit {
		return [5]string{}
	}
	to, source := t.image.WriteBack, t.source()
	return [5]string{
		giturl.Normalize(source.RepoURL), cmp.Or(to.Base, source.TargetRevision), to.Head, to.Forge, to.Secret,
	}
}

// permit applies the project's rules, since write-back borrows credentials that others may share.
func (w *Writer) permit(t *task) error {
	s := w.config.Store
	rules, err := w.rules(t.app)
	if err != nil {
		return err
	}
	err = project.PermitAppNamespace(rules, t.app.Namespace, s.Namespace)
	if repository := t.image.WriteBack.Repository; repository != "" {
		err = cmp.Or(err, project.PermitSource(rules, repository))
	}
	for _, source := range t.app.Spec.AllSources() {
		err = cmp.Or(err, project.PermitSource(rules, source.RepoURL))
	}
	return err
}

func (w *Writer) rules(app *api.Application) (*api.AppProject, error) {
	return resolve.EffectiveProject(w.config.Store, app.Spec.ProjectName())
}

type locator struct {
	*task

	sources  []api.Source
	instance string
}

// findDespite uses a failed rendering as far as it got, since a chart may fail for want of the very tag.
func (l locator) findDespite(ctx context.Context, renderErr error) ([]place, error) {
	if renderErr == nil {
		return l.find(ctx)
	}
	if l.chart == nil && len(l.rendered.SourceTypes) > 0 && !render.IsTransient(renderErr) {
		places, err := l.find(ctx)
		if err == nil && places[0].kind != api.SourceDirectory {
			return places, nil
		}
	}
	return nil, fmt.Errorf("the place for the update is unknown until the app renders: %w", renderErr)
}

func (l locator) find(ctx context.Context) (places []place, err error) {
	switch {
	case l.chart != nil:
		return l.findChart()
	case l.image.WriteBack.Target != config.TargetDefault:
		places, err = l.findFiles(ctx)
	default:
		places, err = l.findDefaults()
	}
	if len(places) == 1 {
		places[0].scope = proof.AllSources
	}
	return places, err
}

func (l locator) findDefaults() (places []place, _ error) {
	owners, err := l.owners()
	if err != nil {
		return nil, err
	}
	for _, i := range owners {
		p := place{source: i, scope: i, kind: l.rendered.SourceTypes[i], inGit: l.image.WriteBack.Git}
		switch source := l.sources[i]; {
		case !p.inGit:
		case !source.InGit():
			return nil, errors.New("the image comes from a source that is not in Git; keep its values in a source " +
				"with a ref and use the target helmvalues:/PATH, or use the method argocd")
		case !l.writable(source):
			return nil, l.unread("the repository " + l.image.WriteBack.Repository)
		case p.kind == api.SourceDirectory:
			p.path = within(source.Path, "")
			p.manifests = slices.DeleteFunc(l.rendered.Files(i), func(name string) bool {
				return !directory.IsManifest(name) ||
					!slices.ContainsFunc(l.rendered.Objects, func(o render.Object) bool { return o.Source == i && o.File == name })
			})
		default:
			p.path = within(source.Path, overrideFile(l.instance))
		}
		places = append(places, p)
	}
	return places, nil
}

// owners returns the sources whose manifests name the image, or else the first of the type that its keys are for.
func (l locator) owners() (owners []int, _ error) {
	for i := range l.sources {
		if l.deploys(i) {
			owners = append(owners, i)
		}
	}
	if len(owners) > 0 {
		return owners, nil
	}
	var wanted api.SourceType
	switch {
	case l.image.Helm != nil:
		wanted = api.SourceHelm
	case l.image.KustomizeName != "":
		wanted = api.SourceKustomize
	case l.image.Plugin != nil:
		wanted = api.SourcePlugin
	}
	fits := func(kind api.SourceType) bool { return kind != "" && (wanted == "" || kind == wanted) }
	if i := slices.IndexFunc(l.rendered.SourceTypes, fits); i >= 0 {
		return []int{i}, nil
	}
	return nil, fmt.Errorf("it has keys for %s, and the app has no such source", wanted)
}

func (l locator) deploys(source int) bool {
	goal := l.goal(nil)
	goal.Source = source
	return len(goal.References(l.rendered.Objects)) > 0
}

// findFiles looks for the named kustomization or values file among what the app reads.
func (l locator) findFiles(ctx context.Context) ([]place, error) {
	writeBack := l.image.WriteBack
	var found []place
	for i, source := range l.sources {
		if !source.InGit() || !l.writable(source) {
			continue
		}
		read := l.rendered.Files(i)
		for _, name := range l.candidates(source) {
			named := writeBack.Target == config.TargetHelmValues && l.namesValues(i, name)
			if slices.Contains(read, name) || named || l.pluginMayRead(ctx, i, name) {
				found = append(found, place{source: i, scope: i, inGit: true, path: name})
			}
		}
	}
	if len(found) == 0 {
		target := strings.TrimSuffix(string(writeBack.Target)+":"+writeBack.Path, ":")
		return nil, l.unread("the write-back target " + target)
	}
	deploying := slices.DeleteFunc(slices.Clone(found), func(p place) bool { return !l.deploys(p.source) })
	if len(deploying) > 0 {
		return deploying, nil
	}
	return found[:1], nil
}

// pluginMayRead leaves it to the proof whether a plugin reads a file that exists.
func (l locator) pluginMayRead(ctx context.Context, source int, name string) bool {
	if l.rendered.SourceTypes[source] != api.SourcePlugin {
		return false
	}
	_, err := l.rendered.ReadFile(ctx, source, name, largestFile)
	return err == nil
}

// candidates returns what the target could mean in one source's repository.
func (l locator) candidates(source api.Source) []string {
	name := l.image.WriteBack.Path
	if ref, rest, _ := strings.Cut(name, "/"); strings.HasPrefix(ref, "$") && ref[1:] != source.Ref {
		return nil
	} else if strings.HasPrefix(ref, "$") {
		name = "/" + rest
	}
	if l.image.WriteBack.Target == config.TargetHelmValues {
		return []string{within(source.Path, cmp.Or(name, "values.yaml"))}
	}
	files := slices.Clone(kustomizationFiles)
	if slices.Contains(files, path.Base(name)) {
		return []string{within(source.Path, name)}
	}
	for i, file := range files {
		files[i] = path.Join(within(source.Path, name), file)
	}
	return files
}

// namesValues reports whether a chart would read this file of a source's repository if it existed.
func (l locator) namesValues(source int, name string) bool {
	for i, kind := range l.rendered.SourceTypes {
		if kind != api.SourceHelm {
			continue
		}
		chart := l.rendered.Source(i)
		for _, file := range append([]string{"values.yaml"}, cmp.Or(chart.Helm, &api.Helm{}).ValueFiles...) {
			rest, borrowed := strings.CutPrefix(file, "$"+l.sources[source].Ref+"/")
			if (borrowed && within("", rest) == name) || (i == source && within(chart.Path, file) == name) {
				return true
			}
		}
	}
	return false
}

// writable reports whether git-repository, if set, is an address of the source's repository. Its
// host may differ, as it does for a mirror or an SSH gateway.
func (l locator) writable(source api.Source) bool {
	_, given, _ := strings.Cut(giturl.Normalize(l.image.WriteBack.Repository), "/")
	_, own, _ := strings.Cut(giturl.Normalize(source.RepoURL), "/")
	return l.image.WriteBack.Repository == "" || given == own
}

func (l locator) unread(what string) error {
	if l.image.WriteBack.Repository != "" && !slices.ContainsFunc(l.sources, l.writable) {
		what = "the repository " + l.image.WriteBack.Repository
	}
	return fmt.Errorf("the app does not read %s, so nothing is written there", what)
}

// within resolves a name from a source's folder, or with a leading slash from
// the root. One that leaves the repository keeps its "..", and so is never read.
func within(dir, name string) string {
	if strings.HasPrefix(name, "/") {
		dir = ""
	}
	return path.Join(".", dir, name)
}
