package health

import (
	"errors"
	"fmt"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/kube/customization"
	"github.com/gitopsd/gitopsd/internal/platform/cache"
	"github.com/gitopsd/gitopsd/internal/platform/lua"
)

// retryStopped is how long a script that hit a limit is spared the same version of the same object.
const retryStopped = time.Minute

// scripts runs the Lua checks of one snapshot.
type scripts struct {
	*customization.Set
	stopped *lru.Cache[[2]string, stop]
}

// stop is a run that hit a limit.
type stop struct {
	err error
	at  time.Time
}

func newScripts(set *customization.Set) *scripts {
	stopped := cache.New[[2]string, stop](1024)
	return &scripts{set, stopped}
}

func (s *scripts) find(gk schema.GroupKind) customization.Script {
	if script := s.Configured.Health.Find(gk); script != nil {
		return script
	}
	// A custom resource whose check may be lost must not let the next wave start.
	// Kubernetes' own kinds go on, so that the fix itself can be synced.
	if s.Unreadable != nil && isCustom(gk) {
		return func() (*lua.Script, error) { return nil, s.Unreadable }
	}
	return s.Mounted.Health.Find(gk)
}

// run returns the script's verdict. Its error completes the words "the check".
func (s *scripts) run(script customization.Script, obj *unstructured.Unstructured) (*api.Health, error) {
	compiled, err := script()
	if err != nil {
		return nil, fmt.Errorf("cannot run: %w", err)
	}
	table, err := s.runUnlessStopped(compiled, obj)
	result := fieldsOf(table)
	code := api.HealthCode(result.text("status"))
	switch {
	case err != nil:
		return nil, fmt.Errorf("failed: %w", err)
	case len(listOf(table)) == 0:
		return nil, nil
	case !slices.Contains(bestToWorst, code):
		return nil, fmt.Errorf("returned the status %q, which is none of %v", code, bestToWorst)
	}
	return verdict(code, shorten(result.text("message"))), nil
}

// runUnlessStopped keeps an endless script from costing its whole limit at every look at an object.
func (s *scripts) runUnlessStopped(script *lua.Script, obj *unstructured.Unstructured) (any, error) {
	version := [2]string{string(obj.GetUID()), obj.GetResourceVersion()}
	if last, found := s.stopped.Get(version); found && time.Since(last.at) < retryStopped {
		return nil, last.err
	}
	table, err := script.Run(map[string]any{"obj": obj.Object}, s.Timeout)
	if errors.Is(err, lua.ErrLimit) && version[0] != "" {
		s.stopped.Add(version, stop{err, time.Now()})
	}
	return table, err
}
