package main

import (
	"context"

	"github.com/gitopsd/gitopsd/test/harness"
)

// subject is what is measured. It takes webhooks at the address of the world's gitopsd, and uses its account.
type subject interface {
	// Start returns when webhooks are taken.
	Start(ctx context.Context) error
	// Processes are those of the last start.
	Processes() []*harness.Process
}

type gitopsd struct{ *harness.Gitopsd }

func (g gitopsd) Start(ctx context.Context) error { return g.Gitopsd.Start(ctx) }

func (g gitopsd) Processes() []*harness.Process { return []*harness.Process{g.Process} }
