package render

import (
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/platform/cache"
)

const (
	// cacheSize bounds the remembered outputs, in bytes. Most are shared with a Result that is in use anyway.
	cacheSize = 256 << 20
	// outputOverhead stands for an output's trace and bookkeeping.
	outputOverhead = 4 << 10
	// keptDrafts lets the edits that were tried in vain be tried again without rendering.
	keptDrafts = 6
)

// cacheKey is a digest of what an output depends on and does not record itself.
type cacheKey string

func cacheKeys(request *Request, options *options) []cacheKey {
	common := []string{
		options.key, strconv.FormatBool(request.Helm3), strconv.FormatBool(request.Untrusted),
		strconv.FormatBool(request.WithoutKeys), strconv.FormatBool(request.WithoutPlugins),
		request.Annotations[api.AnnotationGeneratePaths],
		request.Annotations[api.AnnotationHelmValuesFrom], request.Annotations[api.AnnotationPostRender],
		request.App, request.Name, request.AppNamespace, request.Project, request.Namespace,
	}
	for _, source := range request.Sources {
		common = append(common, source.Ref, source.RepoURL, source.Chart)
	}
	keys := make([]cacheKey, len(request.Sources))
	for i := range request.Sources {
		source, _ := json.Marshal(&request.Sources[i]) // It was decoded from JSON.
		keys[i] = cacheKey(digestOf(append(common, strconv.Itoa(i), string(source))...))
	}
	return keys
}

// remembered is what is kept for one source. A sync or an approval keeps asking
// for one revision while the target moves on, so the two must not push each other out.
type remembered struct {
	// app is the instance name, and used is when it last asked for a rendering.
	app  string
	used time.Time
	// newest is the last output for the target revision, and named that for a revision given by name.
	newest, named *output
	// drafts are the last outputs for a Draft, the latest first.
	drafts []*output
}

func (r remembered) size() (size int64) {
	if r.newest != nil {
		size += r.newest.size + outputOverhead
	}
	if r.named != nil && r.named != r.newest {
		size += r.named.size + outputOverhead
	}
	for _, out := range r.drafts {
		size += out.size + outputOverhead
	}
	return size
}

// outputCache holds what is remembered of each source.
type outputCache struct {
	// mu makes one step of reading an entry and replacing it.
	mu      sync.Mutex
	entries *cache.Sized[cacheKey, remembered]
}

func newOutputCache(limit int) *outputCache {
	return &outputCache{entries: cache.NewSized[cacheKey, remembered](limit)}
}

func (c *outputCache) get(key cacheKey) remembered {
	entry, _ := c.entries.Get(key)
	return entry
}

func (c *outputCache) put(key cacheKey, app string, out *output, named bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.get(key)
	entry.app, entry.used = app, time.Now()
	// Once a draft has become the target, those that led up to it are of no more use.
	if i := slices.Index(entry.drafts, out); i >= 0 && !named {
		entry.drafts = slices.Clone(entry.drafts[:i])
	}
	if named {
		entry.named = out
	} else {
		entry.newest = out
	}
	c.entries.Add(key, entry, int(entry.size()))
}

func (c *outputCache) putDraft(key cacheKey, app string, out *output) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.get(key)
	entry.app, entry.used = app, time.Now()
	if out == entry.newest || slices.Contains(entry.drafts, out) {
		return
	}
	entry.drafts = append([]*output{out}, entry.drafts[:min(len(entry.drafts), keptDrafts-1)]...)
	c.entries.Add(key, entry, int(entry.size()))
}

// Trim forgets the outputs that have not been asked for in this time, unless their Application, by instance name, is kept.
func (r *Renderer) Trim(idle time.Duration, keep func(app string) bool) {
	r.cache.entries.RemoveFunc(func(entry remembered) bool { return time.Since(entry.used) > idle && !keep(entry.app) })
}
