// Package selection is what the stage that chooses versions has to tell the
// stage that writes them.
package selection

import (
	"slices"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/api/imageref"
	"github.com/gitopsd/gitopsd/internal/image/config"
	"github.com/gitopsd/gitopsd/internal/image/policy"
)

// Source is read afresh for each write, since an event is only a hint. It is
// safe for concurrent use, and what it returns is never changed.
type Source interface {
	// Selected chooses for the Application as it is now. It returns nil for one
	// that follows no image, or is another replica's.
	Selected(app string) *App
	// Pending returns the Applications for which some image has upgrades, sorted by key.
	Pending() []*App
	// OwnerKey returns the key whose owner does all of the Application's image
	// work. Applications that may write to the same repository have the same.
	OwnerKey(app string) string
	// Written reports that a version has been recorded for an Application.
	Written(image *Image, version policy.Version)
	// Ready is closed once Selected knows every Application.
	Ready() <-chan struct{}
}

// App is the outcome of the scans for one Application.
type App struct {
	// Key is namespace/name.
	Key    string
	Guards config.Guards
	Images []*Image
	// Incomplete says that some image has no upgrades only because its registry has not answered.
	Incomplete bool
	// Whole says that the first upgrades of all images, and the Charts, are written together or not at all.
	// Each then replaces whatever version is there, even a newer one.
	Whole bool
	// Note is added to the commit message and the pull request.
	Note string
	// Charts holds, by name, the versions that a Whole selection gives to the charts in chart-list.
	// An Application that is promoted takes no other chart versions.
	Charts map[string]string
	// Cause is the ID of the image.selected event, if there was one.
	Cause string
}

// Pending reports whether some image has upgrades, or some chart is given a version.
func (a *App) Pending() bool {
	upgrades := func(image *Image) bool { return len(image.Upgrades) > 0 }
	return a != nil && (len(a.Charts) > 0 || slices.ContainsFunc(a.Images, upgrades))
}

// Image is a followed image and the versions that it may move to.
type Image struct {
	*config.Image

	// Running is the oldest reference to it in the Application's workloads. It is zero if there is none.
	Running imageref.Ref
	// Upgrades are newer than Running and have passed the guards, best first.
	Upgrades []policy.Version
	Builds   policy.Builds
	Scan     Scan
	// Shared says that another alias follows the same repository, under other rules.
	Shared bool
}

// Repositories returns the Git repositories of the Application's sources, in their normal form.
func Repositories(app *api.Application) (names []string) {
	for _, source := range app.Spec.AllSources() {
		if name := giturl.Normalize(source.RepoURL); source.InGit() && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Running returns the Application's references to an image. If some satisfy the
// image's rules, the others are taken to be another use of the same repository.
func Running(app *api.Application, image *config.Image) []imageref.Ref {
	var all, accepted []imageref.Ref
	for _, text := range app.Status.Summary.Images {
		ref := imageref.Split(text)
		if !image.Is(ref.Name) && ref.Name != image.KustomizeName {
			continue
		}
		all = append(all, ref)
		if image.Policy.Accepts(ref.Tag) {
			accepted = append(accepted, ref)
		}
	}
	if len(accepted) > 0 {
		return accepted
	}
	return all
}
