package main

import (
	"context"
	"net/http"
	"strings"

	"github.com/gitopsd/gitopsd/events"
	"github.com/gitopsd/gitopsd/internal/platform/version"
	"github.com/gitopsd/gitopsd/internal/server"
	"github.com/gitopsd/gitopsd/internal/server/auth"
	"github.com/gitopsd/gitopsd/internal/server/service"
	"github.com/gitopsd/gitopsd/internal/server/tlsconfig"
)

// assembleAPI adds the service layer.
func (d *daemon) assembleAPI() {
	d.auth = auth.New(d.store)
	d.API = service.New(service.Config{
		Inspector: d.Apps.Inspector(), Deletions: d.Apps.Deletions(),
		Reviewer: d.Reviewer, NewestRevisions: d.Apps.NewestRevisions,
		Pushed: func(repository string) {
			d.bus.Publish(&events.GitPushed{Repository: repository, Via: "wait", Verified: true})
		},
		Auth: d.auth, Git: d.Git, Recorder: d.recorder, Version: version.String(),
		ImageVerdicts: d.Images.Explain, ImageOutcome: d.Images.Outcome,
		Shadow: d.Shadow, MayWriteTo: d.mayWriteTo,
		SelectedImages: d.Images.Selections().Selected, Stage: d.Images.Stage, Deliveries: &d.deliveries,
	})
}

// withAPI puts the API in front of the other routes. All of them answer both with and without server.rootpath.
func (d *daemon) withAPI(others http.Handler) http.Handler {
	all := server.Handler(d.API, d.auth, others)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		root := "/" + strings.Trim(d.store.Settings.Current().Param("server.rootpath"), "/")
		switch {
		case root != "/" && r.URL.Path == root:
			http.Redirect(w, r, root+"/", http.StatusTemporaryRedirect)
		case root != "/" && strings.HasPrefix(r.URL.Path, root+"/"):
			http.StripPrefix(root, all).ServeHTTP(w, r)
		default:
			all.ServeHTTP(w, r)
		}
	})
}

// serveHTTP serves the API, the UI and the webhooks until the context ends.
func (d *daemon) serveHTTP(ctx context.Context, o serveOptions) error {
	handler := d.withAPI(d.routes())
	if o.insecure {
		return listen(ctx, o.listen, handler, nil)
	}
	config, err := tlsconfig.New(d.store.Settings, o.namespace)
	if err != nil {
		return err
	}
	return listen(ctx, o.listen, handler, config)
}
