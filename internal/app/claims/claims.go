// Package claims knows which Applications want or use each object.
//
// An Application asks it before it deletes something. So what Applications need
// of each other costs a lookup, and none reads or writes the state of another.
package claims

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/syncoptions"
	"github.com/gitopsd/gitopsd/internal/app/compare"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/source/render"
)

// Relation is what an Application has to do with an object.
type Relation uint8

// The relations.
const (
	// Declares means that the object is among the Application's manifests.
	Declares Relation = iota
	// Creates means that the object is its destination namespace, with CreateNamespace=true.
	Creates
	// Uses means that one of its manifests names the object.
	Uses
)

// Index holds the claims of all Applications. It is safe for concurrent use.
type Index struct {
	inspector *resolve.Inspector

	mu      sync.Mutex
	entries map[string]*entry
	// byClaim is keyed by a hash, which takes a tenth of the memory of the claim itself.
	byClaim map[uint64][]*entry
	groups  map[groupKey]*group

	// actual and assumed are set in a Draft. An Application that is assumed to be gone is nil.
	actual  *Index
	assumed map[string]*api.Application
}

// entry is one Application's claims.
type entry struct {
	key    string
	server string
	// claims is sorted.
	claims []uint64
	groups []groupKey
	// rendering is what the claims come from, and is nil if they come from the status.
	rendering *render.Result
	// footprint, if set, tells for which commits the claims from the status hold.
	footprint *render.Footprint
	// began is when that rendering was asked for.
	began time.Time
}

// Manifests is the attempt to render an Application's target.
type Manifests struct {
	// Began is when the rendering was asked for. It has no commit older than those known then.
	Began     time.Time
	Rendering *render.Result
	// Desired is nil if the rendering failed.
	Desired *compare.Desired
}

// New returns an empty Index.
func New(inspector *resolve.Inspector) *Index {
	return &Index{
		inspector: inspector,
		entries:   map[string]*entry{},
		byClaim:   map[uint64][]*entry{},
		groups:    map[groupKey]*group{},
	}
}

// Track takes an Application's claims from its status and record, until they are rendered.
func (x *Index) Track(app *api.Application) { x.Update(app, Manifests{Began: time.Now()}) }

// Update takes an Application's claims from its manifests, unless newer ones are known.
func (x *Index) Update(app *api.Application, m Manifests) {
	server := cluster.ServerOf(x.inspector.Store.Settings.Current(), app)
	var footprint *render.Footprint
	var uses []object.Key
	if m.Desired == nil {
		footprint, uses = resolve.Recorded(app)
	}
	if footprint != nil {
		uses = append(uses, usable(app)...)
	}
	claims := claimsOf(app, server, m.Desired, uses...)

	x.mu.Lock()
	defer x.mu.Unlock()
	current, e := x.inspector.Store.Apps.Get(app.Key()), x.entries[app.Key()]
	if current == nil || !resolve.SameTarget(app, current) || e != nil && m.Began.Before(e.began) {
		return
	}
	if e == nil {
		e = &entry{key: app.Key()}
		x.entries[e.key] = e
	}
	e.server, e.rendering, e.footprint, e.began = server, m.Rendering, footprint, m.Began
	x.setClaims(e, claims)
	x.setGroups(e, groupsOf(app, server))
}

// Remove forgets an Application.
func (x *Index) Remove(key string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if e := x.entries[key]; e != nil {
		x.setClaims(e, nil)
		x.setGroups(e, nil)
		delete(x.entries, key)
	}
}

func (x *Index) setClaims(e *entry, claims []uint64) {
	for _, claim := range e.claims {
		if _, stays := slices.BinarySearch(claims, claim); stays {
			continue
		}
		x.byClaim[claim] = slices.DeleteFunc(x.byClaim[claim], func(other *entry) bool { return other == e })
		if len(x.byClaim[claim]) == 0 {
			delete(x.byClaim, claim)
		}
	}
	for _, claim := range claims {
		if _, known := slices.BinarySearch(e.claims, claim); !known {
			x.byClaim[claim] = append(x.byClaim[claim], e)
		}
	}
	e.claims = claims
}

// Find returns the first Application by name that has one of the relations to an object and that accept agrees to.
// One that is being deleted has no claims, and a claim to have an object counts only if the project permits it.
func (x *Index) Find(server string, key object.Key, accept func(*api.Application) bool, relations ...Relation) *api.Application {
	for _, relation := range relations {
		for _, appKey := range x.claimants(hash(server, key, relation)) {
			app, isAssumed := x.assumed[appKey]
			if !isAssumed {
				app = x.inspector.Store.Apps.Get(appKey)
			}
			if app == nil || app.DeletionTimestamp != nil || !accept(app) {
				continue
			}
			subject, err := x.inspector.Subject(app)
			if err == nil && (relation == Uses || subject.Permit(key) == nil) {
				return app
			}
		}
	}
	return nil
}

func (x *Index) claimants(claim uint64) []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	var keys []string
	if x.actual != nil {
		keys = slices.DeleteFunc(x.actual.claimants(claim), x.assumes)
	}
	for _, e := range x.byClaim[claim] {
		keys = append(keys, e.key)
	}
	slices.Sort(keys)
	return keys
}

// usable returns the Application's own objects that its manifests may name. The record leaves those out.
func usable(app *api.Application) (keys []object.Key) {
	for _, res := range app.Status.Resources {
		if key := res.Key(); !res.RequiresPruning && (key.UsableByPods() || key.Kind == "Service") {
			keys = append(keys, key)
		}
	}
	return keys
}

// claimsOf goes by the manifests, or without them by the status and the recorded uses.
func claimsOf(app *api.Application, server string, desired *compare.Desired, uses ...object.Key) []uint64 {
	var claims []uint64
	for _, used := range uses {
		claims = append(claims, hash(server, used, Uses))
	}
	if syncoptions.Options(app.Spec.Policy().SyncOptions).On(syncoptions.CreateNamespace) {
		namespace := object.Key{Kind: object.Namespace.Kind, Name: app.Spec.Destination.Namespace}
		claims = append(claims, hash(server, namespace, Creates))
	}
	if desired == nil {
		for _, res := range app.Status.Resources {
			if !res.RequiresPruning {
				claims = append(claims, hash(server, res.Key(), Declares))
			}
		}
	} else {
		for _, target := range desired.Targets {
			claims = append(claims, hash(server, target.Key, Declares))
			for _, used := range target.Uses {
				claims = append(claims, hash(server, used, Uses))
			}
		}
	}
	slices.Sort(claims)
	return slices.Compact(claims)
}

var seed = maphash.MakeSeed()

func hash(server string, key object.Key, relation Relation) uint64 {
	type claim struct {
		server   string
		key      object.Key
		relation Relation
	}
	return maphash.Comparable(seed, claim{server, key, relation})
}
