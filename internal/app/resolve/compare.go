package resolve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/api/syncoptions"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/platform/metrics"
	"github.com/gitopsd/gitopsd/internal/source/render"
)

// Memory spares repeated comparisons of one Application from repeating work.
// The zero value is ready. Prepare may use it concurrently; Compare and Sweep may not.
type Memory struct {
	comparer compare.Comparer
	// firstSight is when the Application was first compared with no status.
	firstSight time.Time

	mu       sync.Mutex
	prepared []*prepared
}

type preparedKey struct {
	digest    string
	placement compare.Placement
	rules     [sha256.Size]byte
}

type prepared struct {
	key     preparedKey
	desired *compare.Desired
	used    bool
}

// Sweep forgets what has not been used since the last sweep.
func (m *Memory) Sweep() {
	m.comparer.Sweep()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.prepared = slices.DeleteFunc(m.prepared, func(p *prepared) bool {
		used := p.used
		p.used = false
		return !used
	})
}

// Prepare returns a rendering's objects as they would be applied to the cluster.
func (s *Subject) Prepare(c *cluster.Cluster, memory *Memory, rendering *render.Result) (*compare.Desired, error) {
	rules, err := compare.RulesFor(s.Settings)
	if err != nil {
		return nil, err
	}
	placement := compare.Placement{
		App: s.Instance, Namespace: s.App.Spec.Destination.Namespace, Marker: c.Marker, Catalog: c.Catalog(),
	}
	key := preparedKey{rendering.Digest, placement, rules.ID}
	memory.mu.Lock()
	defer memory.mu.Unlock()
	var earlier *compare.Desired
	for _, p := range memory.prepared {
		if p.key == key {
			p.used = true
			return p.desired, nil
		}
		if p.key.placement == placement && p.key.rules == rules.ID {
			earlier = p.desired
		}
	}
	desired, err := compare.Prepare(rendering.Objects, placement, excludedIn(c, rules), earlier)
	if errors.Is(err, compare.ErrNoNamespace) {
		return nil, SpecError{err}
	} else if err == nil {
		memory.prepared = append(memory.prepared, &prepared{key: key, desired: desired, used: true})
	}
	return desired, err
}

// CompareOptions tunes a comparison.
type CompareOptions struct {
	// Sync holds an operation's options, which override the Application's.
	Sync syncoptions.Options
	// Main is for the reconciler's comparison with the target: only these objects wake it from now on.
	Main bool
	// SearchAllKinds looks for the Application's mark in every kind, not only in those of the manifests and the status.
	SearchAllKinds bool
	// SearchAge is how old such a search may be. The default is a minute.
	SearchAge time.Duration
}

// Compare sets a rendering beside the live objects. With an empty rendering, it lists what the Application owns.
func (s *Subject) Compare(
	ctx context.Context, c *cluster.Cluster, memory *Memory, rendering *render.Result, options CompareOptions,
) (*compare.Comparison, error) {
	defer metrics.Compare.Since(time.Now())
	desired, err := s.Prepare(c, memory, rendering)
	if err != nil {
		return nil, err
	}
	rules, err := compare.RulesFor(s.Settings)
	if err != nil {
		return nil, err
	}
	if options.Main {
		s.inspector.Clusters.SetDestination(s.Instance, c)
	}
	search := searchFor(s.App, memory, options, time.Now())
	if search != nil {
		search.Excluded = excludedIn(c, rules)
	}
	return memory.comparer.Compare(ctx, compare.Input{
		Confidential: sync.OnceValue(func() []string { return s.Confidential(ctx) }),
		App:          s.Instance, Spec: &s.App.Spec, Desired: desired, Known: s.App.Status.Resources, Cluster: c, Rules: rules,
		Options: options.Sync.Over(s.App.Spec.Policy().SyncOptions), Permit: s.Permit,
		ControlNamespace: s.controlNamespace(), Main: options.Main, Search: search,
		MigrationManager: s.App.Annotations[api.AnnotationMigrationManager], WaveDelay: s.waveDelay(),
	})
}

// WarmUp connects, and starts to read the kinds that the status names, so that this need not wait for a rendering.
func (s *Subject) WarmUp(ctx context.Context) error {
	c, err := s.Connect(ctx)
	if err != nil {
		return err
	}
	rules, err := compare.RulesFor(s.Settings)
	if err != nil {
		return err
	}
	excluded := excludedIn(c, rules)
	refs, err := c.Catalog().Locate(s.App.Status.Resources, func(key object.Key) bool {
		return !excluded(key.GroupKind()) && s.Permit(key) == nil
	})
	c.Expect(refs)
	return err
}

// controlNamespace returns gitopsd's own namespace if the destination is its own cluster, and otherwise "".
func (s *Subject) controlNamespace() string {
	if s.Definition.Server != api.InClusterServer {
		return ""
	}
	return s.inspector.Store.Namespace
}

func excludedIn(c *cluster.Cluster, rules *compare.Rules) func(schema.GroupKind) bool {
	return func(kind schema.GroupKind) bool { return rules.Kinds.Excluded(kind, c.Server()) }
}

// takeOverSearchAge lets the Applications that are taken over together share one search.
const takeOverSearchAge = time.Minute

// searchFor returns the search of all kinds that a comparison needs, or nil if the status names the kinds.
func searchFor(app *api.Application, memory *Memory, options CompareOptions, now time.Time) *cluster.Search {
	// The timestamp is rounded down to a second.
	created := app.CreationTimestamp.Add(time.Second)
	switch {
	case options.Main && app.Annotations[api.AnnotationRefresh] == api.RefreshHard:
		return &cluster.Search{Since: now, Urgent: true}
	case options.SearchAllKinds:
		oldest := now.Add(-cmp.Or(options.SearchAge, takeOverSearchAge))
		since := slices.MaxFunc([]time.Time{created, oldest}, time.Time.Compare)
		return &cluster.Search{Since: since, Urgent: true}
	case options.Main && len(app.Status.Resources) == 0 && app.Status.Sync.Status != api.Synced:
		if memory.firstSight.Before(app.CreationTimestamp.Time) {
			memory.firstSight = now
		}
		return &cluster.Search{Since: slices.MinFunc([]time.Time{created, memory.firstSight}, time.Time.Compare)}
	}
	return nil
}

func (s *Subject) waveDelay() time.Duration {
	delay, err := settings.ParseDuration(s.Settings.Param("controller.sync.wave.delay.seconds"))
	if err != nil {
		return 2 * time.Second
	}
	return delay
}

// Look connects, renders a version and compares it, for a caller that does so once.
func (s *Subject) Look(ctx context.Context, version Version) (*render.Result, *compare.Comparison, error) {
	c, err := s.Connect(ctx)
	if err != nil {
		return &render.Result{}, nil, err
	}
	rendering, err := s.Render(ctx, c, version, false)
	if err != nil {
		return rendering, nil, err
	}
	comparison, err := s.Compare(ctx, c, &Memory{}, rendering, CompareOptions{})
	return rendering, comparison, err
}
