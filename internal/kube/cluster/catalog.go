package cluster

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/kube"
)

// Catalog is what a cluster serves at one moment. It never changes; a cluster
// gets a new one only when something in it differs.
type Catalog struct {
	// Version is the server's, such as v1.34.3, without a vendor's suffix.
	Version string
	// APIVersions lists each group/version and group/version/Kind, for Helm's Capabilities.
	// An aggregated API that has never answered has group/version/* in place of its kinds.
	APIVersions []string

	// kinds holds each watchable kind's versions, the preferred one first.
	kinds map[schema.GroupKind][]kube.Resource
	// silent holds the groups whose own server did not answer.
	silent map[string]bool
}

// Find returns where a kind is served in this version, or with "" in the preferred one.
func (c *Catalog) Find(kind schema.GroupKind, version string) (kube.Resource, bool) {
	for _, res := range c.kinds[kind] {
		if version == "" || res.Version == version {
			return res, true
		}
	}
	return kube.Resource{}, false
}

// Check returns an error if it is unknown which kinds a group has, so that "not found" would be a guess.
func (c *Catalog) Check(group string) error {
	if c.silent[group] {
		return fmt.Errorf("the API group %s does not answer; look at its APIService", group)
	}
	return nil
}

// Locate returns where those of a status's objects are served that are chosen. It leaves out the kinds that are gone.
func (c *Catalog) Locate(resources []api.ResourceStatus, chosen func(object.Key) bool) (refs []Ref, _ error) {
	for _, known := range resources {
		key := known.Key()
		if !chosen(key) {
			continue
		}
		res, served := c.Find(key.GroupKind(), known.Version)
		if !served {
			res, served = c.Find(key.GroupKind(), "")
		}
		if served {
			refs = append(refs, Ref{Resource: res, Key: key})
		} else if err := c.Check(key.Group); err != nil {
			return nil, err
		}
	}
	return refs, nil
}

// Resources returns every kind in its preferred version, but for those of the groups that do not answer.
func (c *Catalog) Resources() []kube.Resource {
	all := make([]kube.Resource, 0, len(c.kinds))
	for kind, versions := range c.kinds {
		if !c.silent[kind.Group] {
			all = append(all, versions[0])
		}
	}
	return all
}

func (c *Catalog) equal(other *Catalog) bool {
	return c.Version == other.Version && slices.Equal(c.APIVersions, other.APIVersions) &&
		maps.Equal(c.silent, other.silent) && reflect.DeepEqual(c.kinds, other.kinds)
}

// readCatalog asks the server. The previous catalog may be nil.
func readCatalog(client *discovery.DiscoveryClient, previous *Catalog) (*Catalog, error) {
	version, err := client.ServerVersion()
	if err != nil {
		return nil, err
	}
	groups, lists, err := discovery.ServerGroupsAndResources(client)
	var partial *discovery.ErrGroupDiscoveryFailed
	if err != nil && !errors.As(err, &partial) {
		return nil, err
	}
	catalog := NewCatalog(version.GitVersion, groups, lists)
	if partial != nil {
		for groupVersion := range partial.Groups {
			catalog.keepSilent(groupVersion, previous)
		}
	}
	return catalog, nil
}

// keepSilent adds what is known of an API that is registered and does not answer. An outage is no removal.
func (c *Catalog) keepSilent(silent schema.GroupVersion, previous *Catalog) {
	c.silent[silent.Group] = true
	name := silent.String()
	if previous == nil || !slices.Contains(previous.APIVersions, name) {
		previous = &Catalog{APIVersions: []string{name, name + "/*"}}
	}
	for _, entry := range previous.APIVersions {
		if entry == name || path.Dir(entry) == name {
			c.APIVersions = append(c.APIVersions, entry)
		}
	}
	slices.Sort(c.APIVersions)
	c.APIVersions = slices.Compact(c.APIVersions)
	for kind, versions := range previous.kinds {
		if res, found := previous.Find(kind, silent.Version); found && kind.Group == silent.Group {
			c.add(res, res == versions[0])
		}
	}
}

// NewCatalog builds a catalog from a server's discovery documents.
func NewCatalog(version string, groups []*metav1.APIGroup, lists []*metav1.APIResourceList) *Catalog {
	// Charts compare the version with ranges, in which a suffix such as -eks counts as a pre-release.
	if end := strings.IndexAny(version, "-+"); end >= 0 {
		version = version[:end]
	}
	c := &Catalog{Version: version, kinds: map[schema.GroupKind][]kube.Resource{}, silent: map[string]bool{}}
	preferred := map[string]bool{}
	for _, group := range groups {
		preferred[group.PreferredVersion.GroupVersion] = true
	}
	lists = slices.SortedFunc(slices.Values(lists), func(a, b *metav1.APIResourceList) int {
		return strings.Compare(b.GroupVersion, a.GroupVersion)
	})
	for _, list := range lists {
		groupVersion, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			continue
		}
		c.APIVersions = append(c.APIVersions, list.GroupVersion)
		for _, r := range list.APIResources {
			if strings.Contains(r.Name, "/") {
				continue
			}
			c.APIVersions = append(c.APIVersions, list.GroupVersion+"/"+r.Kind)
			if slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "watch") {
				c.add(kube.Resource{
					Group: groupVersion.Group, Version: groupVersion.Version,
					Kind: r.Kind, Plural: r.Name, Namespaced: r.Namespaced,
				}, preferred[list.GroupVersion])
			}
		}
	}
	slices.Sort(c.APIVersions)
	return c
}

func (c *Catalog) add(res kube.Resource, preferred bool) {
	versions := c.kinds[res.GroupKind()]
	place := len(versions)
	if preferred {
		place = 0
	}
	c.kinds[res.GroupKind()] = slices.Insert(versions, place, res)
}
