package resolve

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/record"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/decision"
	"github.com/gitopsd/gitopsd/internal/source/render"
)

// Summarize returns what is recorded of a rendering, or nil if that would not tell all that others need.
func Summarize(app *api.Application, rendering *render.Result, desired *compare.Desired) *record.Rendering {
	summary := &record.Rendering{Reads: rendering.Reads(), Annotations: annotationsDigest(app)}
	for _, target := range desired.Targets {
		for _, used := range target.Uses {
			if desired.Target(used) == nil {
				summary.Uses = append(summary.Uses, used)
			}
		}
	}
	slices.SortFunc(summary.Uses, object.Key.Compare)
	summary.Uses = slices.Compact(summary.Uses)
	// The name of an object may have been encrypted.
	if summary.Reads == nil || len(summary.Uses) > record.MostKeys || len(rendering.Confidential()) > 0 {
		return nil
	}
	return summary
}

// Recorded returns what the Application's owner has recorded of the rendering that its status describes.
// Both are nil if it has recorded nothing, or if the status is not of what the Application should run.
func Recorded(app *api.Application) (_ *render.Footprint, uses []object.Key) {
	if app.Syncing() || !DescribesSpec(app) {
		return nil, nil
	}
	recorded := record.RenderingOf(app)
	if recorded == nil || recorded.Annotations != annotationsDigest(app) {
		return nil, nil
	}
	revisions := app.Status.Sync.AllRevisions()
	return render.NewFootprint(app.Spec.ProjectName(), app.Spec.AllSources(), revisions, recorded.Reads), recorded.Uses
}

func annotationsDigest(app *api.Application) string {
	var text []byte
	for _, key := range targetAnnotations {
		if value := app.Annotations[key]; value != "" {
			text = fmt.Appendf(text, "%s=%q", key, value)
		}
	}
	if text == nil {
		return ""
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// DescribesSpec reports whether the status comes from a comparison with the present sources and destination.
func DescribesSpec(app *api.Application) bool {
	compared := app.Status.Sync.ComparedTo
	return compared.Destination == app.Spec.Destination && decision.SameSources(compared.SourceSet, app.Spec.SourceSet())
}
