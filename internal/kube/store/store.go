package store

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/platform/glob"
)

// Store holds what every stage needs from the cluster that gitopsd runs in.
type Store struct {
	Client *kube.Client
	// Namespace is the control namespace, which holds the settings and projects.
	Namespace string
	// AppNamespaces are patterns of further namespaces that may hold Applications.
	AppNamespaces []string

	Settings *settings.Live
	Apps     *Collection[api.Application]
	Projects *Collection[api.AppProject]
	// Sets stays empty for as long as the kind is not installed or may not be read.
	Sets *Collection[api.ApplicationSet]
	// ConfigMaps and Secrets are for writing. Read them through Settings.
	ConfigMaps *Collection[ConfigMap]
	Secrets    *Collection[Secret]

	// rebuilding keeps an older snapshot from being set after a newer one.
	rebuilding sync.Mutex
	// inherited and ownParams are guarded by rebuilding.
	inherited func(configMaps map[string]map[string]string) map[string]string
	ownParams map[string]string
}

// ConfigMap is the part of a ConfigMap that settings use.
type ConfigMap struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Data map[string]string `json:"data,omitempty"`
}

// Secret is the part of a Secret that settings use.
type Secret struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Type string            `json:"type,omitempty"`
	Data map[string][]byte `json:"data,omitempty"`
}

// OpenSettings is Open for a program that may read only ConfigMaps and Secrets. The other collections are nil.
func OpenSettings(ctx context.Context, client *kube.Client, namespace string) (*Store, error) {
	here := kube.WatchOptions{Namespace: namespace}
	s := &Store{
		Client: client, Namespace: namespace,
		Settings:   settings.NewLive(&settings.Snapshot{}),
		ConfigMaps: NewCollection[ConfigMap](client, kube.ConfigMaps, here),
		Secrets:    NewCollection[Secret](client, kube.Secrets, here),
	}
	if err := load(ctx, s.ConfigMaps, s.Secrets); err != nil {
		return nil, err
	}
	s.followSettings()
	return s, nil
}

// Open starts the watches, which run until the context ends, and returns when
// everything is loaded. With no appNamespaces, the key application.namespaces of
// argocd-cmd-params-cm gives them.
func Open(ctx context.Context, client *kube.Client, namespace string, appNamespaces []string) (*Store, error) {
	s, err := OpenSettings(ctx, client, namespace)
	if err != nil {
		return nil, err
	}
	s.Projects = NewCollection[api.AppProject](client, kube.AppProjects, kube.WatchOptions{Namespace: namespace})
	if err := load(ctx, s.Projects); err != nil {
		return nil, err
	}
	s.AppNamespaces = appNamespaces
	if len(s.AppNamespaces) == 0 {
		s.AppNamespaces = strings.FieldsFunc(s.Settings.Current().Param("application.namespaces"),
			func(r rune) bool { return r == ',' || r == ' ' })
	}
	s.Apps = NewCollection[api.Application](client, kube.Applications, s.AppWatch())
	s.Sets = NewCollection[api.ApplicationSet](client, kube.ApplicationSets, s.AppWatch())
	go s.Sets.Run(ctx)
	if err := load(ctx, s.Apps); err != nil {
		return nil, err
	}
	// Sets are optional. Their watch keeps trying, and their controller says why it waits.
	_ = s.Sets.Wait(ctx)
	return s, ctx.Err()
}

// Err says which watch has been down for so long that the store may be out of date, or returns nil.
func (s *Store) Err() error {
	sets := s.Sets.Err()
	if !isClosed(s.Sets.loaded) || apierrors.IsNotFound(sets) {
		sets = nil // They are optional.
	}
	return cmp.Or(s.Apps.Err(), s.Projects.Err(), s.ConfigMaps.Err(), s.Secrets.Err(), sets)
}

// SetOf returns the ApplicationSet that controls an Application, or nil.
func (s *Store) SetOf(app *api.Application) *api.ApplicationSet {
	owner := metav1.GetControllerOfNoCopy(app)
	if owner == nil || owner.Kind != kube.ApplicationSets.Kind {
		return nil
	}
	return s.Sets.Get(app.Namespace + "/" + owner.Name)
}

// AppWatch returns the scope in which Applications and their like are watched:
// the control namespace, or else the whole cluster less what is not in AppNamespaces.
func (s *Store) AppWatch() kube.WatchOptions {
	if len(s.AppNamespaces) == 0 {
		return kube.WatchOptions{Namespace: s.Namespace}
	}
	return kube.WatchOptions{Keep: func(obj *kube.Object) bool {
		return obj.Namespace == s.Namespace || glob.MatchName(s.AppNamespaces, obj.Namespace)
	}}
}

type loader interface {
	Run(context.Context)
	Wait(context.Context) error
}

func load(ctx context.Context, collections ...loader) error {
	for _, c := range collections {
		go c.Run(ctx)
	}
	for _, c := range collections {
		if err := c.Wait(ctx); apierrors.IsNotFound(err) {
			return fmt.Errorf("%w; install the CRDs with `kubectl apply --server-side -f deploy/crds`", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// InheritParams has the settings take keys from a function, which win over those of argocd-cmd-params-cm.
// Call it again when the function may have another answer for the same ConfigMaps.
func (s *Store) InheritParams(inherited func(configMaps map[string]map[string]string) map[string]string) {
	s.rebuilding.Lock()
	s.inherited = inherited
	s.rebuilding.Unlock()
	s.rebuildSettings(true)
}

func (s *Store) followSettings() {
	// Registering calls a listener for each object, and one snapshot is enough for all of those.
	var following atomic.Bool
	s.ConfigMaps.OnChange(func(_, _ *ConfigMap) { s.rebuildSettings(following.Load()) })
	s.Secrets.OnChange(func(_, _ *Secret) { s.rebuildSettings(following.Load()) })
	following.Store(true)
	s.rebuildSettings(true)
}

func (s *Store) rebuildSettings(following bool) {
	if !following {
		return
	}
	s.rebuilding.Lock()
	defer s.rebuilding.Unlock()
	next := &settings.Snapshot{ConfigMaps: map[string]map[string]string{}, Secrets: map[string]settings.Secret{}}
	for _, configMap := range s.ConfigMaps.List() {
		next.ConfigMaps[configMap.Name] = configMap.Decoded()
	}
	for _, secret := range s.Secrets.List() {
		next.Secrets[secret.Name] = secret.Decoded()
	}
	now := s.Settings.Current()
	// Argo CD runs without its parameters, but reads them only at its start. So losing them lifts no restriction.
	if own, found := next.ConfigMaps[settings.ParamsConfigMap]; found {
		s.ownParams = own
	}
	next.ConfigMaps[settings.ParamsConfigMap] = s.ownParams
	if s.inherited != nil {
		next.ConfigMaps[settings.ParamsConfigMap] = labels.Merge(s.ownParams, s.inherited(next.ConfigMaps))
	}
	if _, found := next.ConfigMaps[settings.MainConfigMap]; !found {
		next.Err = fmt.Errorf("the ConfigMap %s/%s is missing, so its restrictions are unknown; restore it",
			s.Namespace, settings.MainConfigMap)
	}
	if !reflect.DeepEqual(now.ConfigMaps, next.ConfigMaps) || !reflect.DeepEqual(now.Secrets, next.Secrets) {
		s.Settings.Set(next)
	}
}
