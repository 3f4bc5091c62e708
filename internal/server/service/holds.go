package service

import (
	"cmp"
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fmt"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
)

const longestPauseReason = 500

// Pause stops auto-sync, self-heal and image updates until ResumeApp.
func (s Operations) Pause(ctx context.Context, r rpc.PauseRequest) (*api.Application, error) {
	reason := cmp.Or(strings.TrimSpace(r.Reason), "paused by "+userName(ctx))
	if len(reason) > longestPauseReason {
		return nil, Errorf(InvalidArgument, "the reason is longer than %d bytes", longestPauseReason)
	}
	return s.annotate(ctx, r.AppRef, api.AnnotationPaused, reason, fmt.Sprintf("paused the application: %q", reason))
}

// Resume ends a pause. It does nothing to an Application that is not paused.
func (s Operations) Resume(ctx context.Context, ref rpc.AppRef) (*api.Application, error) {
	return s.annotate(ctx, ref, api.AnnotationPaused, "", "resumed the application")
}

// Unpin lets an Application follow its sources again. It does nothing to one that is not pinned.
func (s Operations) Unpin(ctx context.Context, ref rpc.AppRef) (*api.Application, error) {
	return s.annotate(ctx, ref, api.AnnotationPinned, "", "unpinned the application")
}

// ConfirmDeletion approves the deletions that are held at this moment.
func (s Operations) ConfirmDeletion(ctx context.Context, r rpc.ReviewedRef) (*api.Application, error) {
	checked, err := s.app(ctx, r.AppRef, rbac.Update)
	if err != nil {
		return nil, err
	}
	if r.Reviewed != "" {
		preview, err := s.previewConfirmation(ctx, checked)
		if err != nil {
			return nil, err
		}
		if err := checkReviewed(r.Reviewed, preview.Reviewed); err != nil {
			return nil, err
		}
	}
	app, err := s.changeApp(ctx, checked, func(app *api.Application) error {
		if r.Reviewed != "" && heldSet(app) != heldSet(checked) {
			return errReviewAgain
		}
		now := time.Now().UTC().Format(time.RFC3339)
		metav1.SetMetaDataAnnotation(&app.ObjectMeta, api.AnnotationDeletionApproved, now)
		return nil
	})
	if err == nil {
		s.audit(ctx, kube.Applications, app, reasonUpdated, "confirmed the held deletions")
	}
	return app, err
}

// annotate sets an annotation, or with "" removes it, for a caller who may update the Application.
func (s Operations) annotate(ctx context.Context, ref rpc.AppRef, key, value, done string) (*api.Application, error) {
	app, err := s.app(ctx, ref, rbac.Update)
	if err != nil || value == "" && !metav1.HasAnnotation(app.ObjectMeta, key) {
		return app, err
	}
	app, err = s.changeApp(ctx, app, func(app *api.Application) error {
		if value == "" {
			delete(app.Annotations, key)
		} else {
			metav1.SetMetaDataAnnotation(&app.ObjectMeta, key, value)
		}
		return nil
	})
	if err == nil {
		s.audit(ctx, kube.Applications, app, reasonUpdated, "%s", done)
	}
	return app, err
}
