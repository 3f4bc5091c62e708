package main

import (
	"context"
	"time"
)

// workload is a shape of repository, and what is done with it.
type workload struct {
	// apps is the default number of apps, which take turns at the styles and the namespaces.
	apps       int
	styles     []style
	namespaces int
	content    content
	// history is the number of earlier commits, and roundTrip the distance to Git and to the destination cluster.
	history   int
	roundTrip time.Duration
	calm      calm
	// alone says that the steps need gitopsd, which then shares its work over NATS. No requests are counted.
	alone bool
	steps []step
}

// calm says when the subject counts as having done its work: once it has used less than this share of a core over the window.
type calm struct {
	share  float64
	window time.Duration
}

type step struct {
	name string
	run  func(*trial, context.Context) error
}

var (
	create    = step{"creating the apps", (*trial).create}
	pushToOne = step{"pushing to one app at a time", (*trial).pushToOne}
	pruneOne  = step{"pruning in one app", (*trial).pruneInOne}
	pushToAll = step{"pushing to every app", (*trial).pushToAll}
	memory    = step{"reading memory", (*trial).memory}
	restart   = step{"restarting", (*trial).restart}

	comparison = []step{
		create, pushToOne, pushToAll, {"pruning in every app", (*trial).pruneInAll}, {"editing by hand", (*trial).heal},
		memory, restart, {"measuring the floors", (*trial).floors},
	}
	allStyles = []style{plain, kustomize, helm}
	idle      = calm{0.1, time.Second}
)

var workloads = map[string]workload{
	"large": {
		apps: 90, styles: allStyles, namespaces: 90, content: shop{},
		history: 3000, roundTrip: 20 * time.Millisecond, calm: idle, steps: comparison,
	},
	"small": {apps: 200, styles: allStyles, namespaces: 10, content: web{shared: true}, calm: idle, steps: comparison},
	"scale": {
		apps: 10_000, styles: allStyles, namespaces: 100, content: web{shared: true, headless: true}, alone: true,
		// Polls and the late writes of revisions never end among so many apps, and the API server stalls for seconds.
		calm: calm{0.35, 5 * time.Second},
		steps: []step{
			create, pushToOne, pruneOne, pushToAll, memory, restart,
			{"adding two replicas", (*trial).scaleOut}, pushToOne, pruneOne, pushToAll, memory, restart,
			{"losing a replica", (*trial).loseReplica},
		},
	},
	"flux": {
		apps: 1000, styles: []style{kustomize}, namespaces: 10, content: web{},
		steps: []step{{create.name, (*trial).createWithPeak}},
	},
}
