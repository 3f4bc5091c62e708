package service

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/project"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/image/config"
	"github.com/gitopsd/gitopsd/internal/image/policy"
	"github.com/gitopsd/gitopsd/internal/image/selection"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
)

// largestList bounds the file of rejected images.
const largestList = 1 << 20

// TrackedImage is an image whose new versions an Application takes.
type TrackedImage struct {
	Name     string          `json:"name"`
	Alias    string          `json:"alias,omitempty"`
	Strategy policy.Strategy `json:"strategy"`
	// Rule is the strategy with all that narrows it.
	Rule  string          `json:"rule"`
	State selection.State `json:"state"`
	// ScannedAt is when the tags were last listed with success.
	ScannedAt time.Time `json:"scannedAt,omitzero"`
	// Current runs now.
	Current string `json:"current,omitempty"`
	// Newest is the best version that is newer and not rejected, if there is one.
	Newest string `json:"newest,omitempty"`
	// Rejected were reverted, and are not chosen again.
	Rejected []string `json:"rejected,omitempty"`
	// Verdict says what was chosen, or why nothing was.
	Verdict    string                 `json:"verdict"`
	PassedOver []selection.PassedOver `json:"passedOver,omitempty"`
}

// TrackedImages returns the images that an Application follows.
// With an error from Git, they lack only their rejected versions.
func (s Reports) TrackedImages(ctx context.Context, ref rpc.AppRef) (rpc.List[TrackedImage], error) {
	subject, err := s.subject(ctx, ref, rbac.Get)
	if err != nil {
		return rpc.List[TrackedImage]{}, err
	}
	selected := s.config.SelectedImages(subject.App.Key())
	if selected == nil {
		return listOf(scannedElsewhere(subject.App)), nil
	}
	var images []TrackedImage
	for _, image := range selected.Images {
		rejections, failure := s.rejections(ctx, subject, image)
		tracked := trackedImage(subject.App, image, rejections)
		tracked.Verdict = s.config.ImageOutcome(subject.App.Key(), image.Label())
		if len(image.Upgrades) > 0 && rejections.Has(image, image.Upgrades[0]) {
			tracked.Verdict = image.Upgrades[0].String() + " is passed over while it stands in " + selection.RejectedFile
		}
		images = append(images, tracked)
		err = cmp.Or(err, failure)
	}
	return listOf(images), err
}

// explainedReasons is how many reasons an explanation gives for one image.
const explainedReasons = 12

// passedOverTags says, for each image that has tags which were not chosen, why they were not.
func (s Reports) passedOverTags(ctx context.Context, ref rpc.AppRef) (texts []string) {
	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	// The explanation has findings of its own for a project or a repository that fails.
	images, _ := s.TrackedImages(ctx, ref)
	for _, image := range images.Items {
		if len(image.PassedOver) == 0 {
			continue
		}
		lines := []string{cmp.Or(image.Alias, image.Name) + " (" + image.Rule + ")"}
		for _, group := range image.PassedOver[:min(len(image.PassedOver), explainedReasons)] {
			lines = append(lines, group.Named()+": "+group.Reason)
		}
		if more := len(image.PassedOver) - explainedReasons; more > 0 {
			lines = append(lines, "and "+humanize.Count(more, "more reason")+", which the Images page lists")
		}
		texts = append(texts, strings.Join(lines, "\n"))
	}
	return texts
}

// scannedElsewhere lists the images in the annotations of an Application that another replica owns.
func scannedElsewhere(app *api.Application) (images []TrackedImage) {
	for _, image := range cmp.Or(config.Resolve(app, nil), &config.Config{}).Images {
		tracked := trackedImage(app, &selection.Image{Image: image}, nil)
		tracked.Verdict = "another replica scans this image, and only that one knows its newer tags"
		images = append(images, tracked)
	}
	return images
}

func trackedImage(app *api.Application, image *selection.Image, rejections selection.Rejections) TrackedImage {
	tracked := TrackedImage{
		Name: image.Name, Alias: image.Alias, Strategy: image.Policy.Strategy, Rule: image.Rule(),
		State: cmp.Or(image.Scan.State, selection.NotScanned), ScannedAt: image.Scan.Time,
		Current: policy.VersionOf(image.Running).String(), PassedOver: image.PassedOver(rejections),
	}
	// Nothing is chosen, and so nothing is noted as running, while updates are held.
	if running := selection.Running(app, image.Image); tracked.Current == "" && len(running) > 0 {
		tracked.Current = policy.VersionOf(running[0]).String()
	}
	if best, found := image.Best(rejections); found {
		tracked.State = selection.Upgrade
		tracked.Newest = best.String()
	} else if len(image.Upgrades) > 0 {
		tracked.State = selection.Withheld
	}
	for _, rejected := range rejections {
		if image.Is(rejected.Name) {
			tracked.Rejected = append(tracked.Rejected, policy.VersionOf(rejected).String())
		}
	}
	return tracked
}

// rejections reads the list in each of the Application's own repositories that the image may be written to.
func (s Reports) rejections(
	ctx context.Context, subject *resolve.Subject, image *selection.Image,
) (all selection.Rejections, err error) {
	to, seen := image.WriteBack, map[string]bool{}
	for _, source := range subject.App.Spec.AllSources() {
		repository := giturl.Normalize(source.RepoURL)
		if !to.Git || !source.InGit() || seen[repository] ||
			to.Repository != "" && giturl.Normalize(to.Repository) != repository {
			continue
		}
		seen[repository] = true
		data, err := s.readFile(ctx, subject, source.RepoURL, cmp.Or(to.Base, source.TargetRevision), selection.RejectedFile)
		if err != nil {
			return all, err
		}
		all = append(all, selection.ParseRejections(data)...)
	}
	return all, nil
}

// readFile returns nil for a file that is not there.
func (s Reports) readFile(ctx context.Context, subject *resolve.Subject, url, revision, name string) ([]byte, error) {
	if err := project.PermitSource(subject.Project, url); err != nil {
		return nil, err
	}
	tree, err := s.config.Git.TreeAt(ctx, url, subject.Project.Name, revision)
	if err != nil {
		return nil, err
	}
	entry, found, err := tree.Lookup(name)
	if err != nil || !found {
		return nil, err
	}
	if size, err := tree.Size(entry); err != nil || size > largestList {
		return nil, cmp.Or(err, Errorf(FailedPrecondition, "%s is too large to read", name))
	}
	return tree.ReadBlob(entry)
}
