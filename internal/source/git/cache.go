package git

import (
	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// cacheSize bounds, in bytes, what all repositories together keep decoded.
	cacheSize = 8 << 20
	// What the cache spends on an item, beside its value.
	itemOverhead = 256
)

type cacheKind uint8

const (
	cachedCommit cacheKind = iota
	cachedTree
	cachedBlob
	cachedSize
	cachedModules
	cachedChanges
	cachedAncestry
	cachedVerdict
)

// cacheKey has the mirror in it, or a tree could name, and so read, a blob of another repository.
type cacheKey struct {
	mirror      *mirror
	kind        cacheKind
	hash, other plumbing.Hash
}
