package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/store"
	"github.com/gitopsd/gitopsd/internal/platform/glob"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
	"github.com/gitopsd/gitopsd/internal/server/service/wait"
)

// refreshTimeout ends the wait of a client that has no deadline of its own.
const refreshTimeout = 5 * time.Minute

// AppEvent is a change to an Application.
type AppEvent struct {
	Type        string           `json:"type"`
	Application *api.Application `json:"application"`
}

// List returns the chosen Applications that the caller may see, sorted by namespace and name.
func (s Apps) List(ctx context.Context, q rpc.AppQuery) (rpc.List[*api.Application], error) {
	rights, err := s.rights(ctx)
	if err != nil {
		return rpc.List[*api.Application]{}, err
	}
	visible, err := s.appFilter(q)
	if err != nil {
		return rpc.List[*api.Application]{}, err
	}
	list := listOf(slices.DeleteFunc(s.store.Apps.List(), func(app *api.Application) bool {
		return !visible(rights, app)
	}))
	atNewest := s.atNewest()
	for i, app := range list.Items {
		if list.Metadata.ResourceVersion == "" || kube.Newer(app.ResourceVersion, list.Metadata.ResourceVersion) {
			list.Metadata.ResourceVersion = app.ResourceVersion
		}
		list.Items[i] = wait.Presented(atNewest(app))
	}
	return list, nil
}

// Watch sends the chosen Applications and then their changes, until the context ends.
func (s Apps) Watch(ctx context.Context, q rpc.AppQuery, send func(AppEvent) error) error {
	visible, err := s.appFilter(q)
	if err != nil {
		return err
	}
	w := watch[api.Application]{
		visible: visible, show: s.atNewest, same: sameAsShown,
		send: func(eventType string, app *api.Application) error {
			return send(AppEvent{eventType, wait.Presented(app)})
		},
	}
	if q.Name != "" {
		w.only = cmp.Or(q.AppNamespace, s.store.Namespace) + "/" + q.Name
		// One who waits for an Application to go must not take lost rights for its deletion.
		w.send = func(eventType string, app *api.Application) error {
			if now := s.store.Apps.Get(w.only); eventType == Deleted && now != nil && now.UID == app.UID {
				return errHidden
			}
			return send(AppEvent{eventType, wait.Presented(app)})
		}
	} else if q.ResourceVersion != "" {
		w.known = func(app *api.Application) bool { return kube.NotNewer(app.ResourceVersion, q.ResourceVersion) }
	}
	return s.whileAllowed(ctx, nil, func(ctx context.Context) error { return s.apps.stream(ctx, s.Service, w) })
}

func (s Apps) appFilter(q rpc.AppQuery) (func(*rbac.Rights, *api.Application) bool, error) {
	chosen, err := chooser(q.Name, q.AppNamespace, q.Selector, slices.Concat(q.Projects, q.Project))
	repo := giturl.Normalize(q.Repo)
	fromRepo := func(source api.Source) bool { return giturl.Normalize(source.RepoURL) == repo }
	return func(rights *rbac.Rights, app *api.Application) bool {
		return chosen(&app.ObjectMeta, app.Spec.ProjectName()) &&
			(q.Repo == "" || slices.ContainsFunc(app.Spec.AllSources(), fromRepo)) &&
			rights.Allows(rbac.Applications, rbac.Get, s.appObject(app))
	}, err
}

// chooser returns the test that lists and watches share. An empty argument chooses all.
func chooser(
	name, namespace, selector string, projects []string,
) (func(obj *metav1.ObjectMeta, project string) bool, error) {
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, Errorf(InvalidArgument, "the selector does not parse: %v", err)
	}
	projects = slices.DeleteFunc(slices.Clone(projects), func(project string) bool { return project == "" })
	return func(obj *metav1.ObjectMeta, project string) bool {
		return (name == "" || obj.Name == name) && (namespace == "" || obj.Namespace == namespace) &&
			(len(projects) == 0 || slices.Contains(projects, project)) && parsed.Matches(labels.Set(obj.Labels))
	}, nil
}

// Get returns the Application that the query names.
func (s Apps) Get(ctx context.Context, q rpc.AppQuery) (*api.Application, error) {
	ref := rpc.AppRef{Name: q.Name, AppNamespace: q.AppNamespace}
	if projects := slices.Concat(q.Projects, q.Project); len(projects) > 1 {
		return nil, Errorf(InvalidArgument, "give at most one project")
	} else if len(projects) == 1 {
		ref.Project = projects[0]
	}
	app, err := s.app(ctx, ref, rbac.Get)
	if err == nil && q.Refresh != "" {
		err = s.refresh(ctx, app, q.Refresh == api.RefreshHard)
		if err == nil {
			app, err = s.app(ctx, ref, rbac.Get)
		}
	}
	if err != nil {
		return nil, err
	}
	return wait.Presented(app), nil
}

// refresh returns when a comparison that began after the call has ended.
func (s *Service) refresh(ctx context.Context, app *api.Application, hard bool) error {
	if app.Skipped() {
		return Errorf(FailedPrecondition, "the Application is not refreshed while it has the annotation %s",
			api.AnnotationSkipReconcile)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, refreshTimeout,
		Errorf(DeadlineExceeded, "the refresh has not ended after %v", refreshTimeout))
	defer cancel()
	refreshEnded := func() error {
		return s.apps.follow(ctx, app.Key(), func([]string) (bool, error) {
			now := s.store.Apps.Get(app.Key())
			return now == nil || now.Annotations[api.AnnotationRefresh] == "", nil
		})
	}
	// A refresh that is under way may have fetched before the caller pushed.
	if err := refreshEnded(); err != nil {
		return err
	}
	_, err := s.changeApp(ctx, app, func(app *api.Application) error {
		if hard {
			metav1.SetMetaDataAnnotation(&app.ObjectMeta, api.AnnotationRefresh, api.RefreshHard)
		} else if app.Annotations[api.AnnotationRefresh] == "" {
			metav1.SetMetaDataAnnotation(&app.ObjectMeta, api.AnnotationRefresh, api.RefreshNormal)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return refreshEnded()
}

// app returns, at its newest revisions, an Application on which the caller may take the action.
// Every method that names one starts here.
func (s *Service) app(ctx context.Context, ref rpc.AppRef, action string) (*api.Application, error) {
	rights, err := s.rights(ctx)
	if err != nil {
		return nil, err
	}
	namespace := cmp.Or(ref.AppNamespace, s.store.Namespace)
	allowed := func(app *api.Application, action string) bool {
		return app != nil && (ref.Project == "" || ref.Project == app.Spec.ProjectName()) &&
			rights.Allows(rbac.Applications, action, s.appObject(app))
	}
	app := s.store.Apps.Get(namespace + "/" + ref.Name)
	if action != rbac.Get || !allowed(app, action) {
		// A change builds on the server's version. Missing and forbidden both ask, and so take equally long.
		app, err = fresh(ctx, s, s.store.Apps, namespace, ref.Name)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case allowed(app, action):
		s.mirror(ctx, app)
		return s.atNewest()(app), nil
	case allowed(app, rbac.Get):
		return nil, denied(rbac.Applications, action, s.appObject(app))
	case ref.Project != "" &&
		rights.Allows(rbac.Applications, action, rbac.AppObject(s.store.Namespace, ref.Project, namespace, ref.Name)):
		return nil, Errorf(NotFound, "applications.argoproj.io %q not found", ref.Name)
	}
	return nil, errHidden
}

// subject is app for methods that go on to the project, the sources or the cluster.
func (s *Service) subject(ctx context.Context, ref rpc.AppRef, action string) (*resolve.Subject, error) {
	app, err := s.app(ctx, ref, action)
	if err != nil {
		return nil, err
	}
	return s.config.Inspector.Subject(app)
}

// fresh reads an object from the server, and returns nil if there is none that gitopsd looks after.
func fresh[T any](ctx context.Context, s *Service, from *store.Collection[T], namespace, name string) (*T, error) {
	if s.checkName(namespace, name) != nil {
		return nil, nil //nolint:nilerr // Nothing can have such a name.
	}
	obj, err := from.Fresh(ctx, namespace+"/"+name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return obj, err
}

func (s *Service) checkName(namespace, name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Errorf(InvalidArgument, "%q is no valid name: use lower-case letters, digits, - and .", name)
	}
	if namespace != s.store.Namespace &&
		(len(validation.IsDNS1123Label(namespace)) > 0 || !glob.MatchName(s.store.AppNamespaces, namespace)) {
		return Errorf(InvalidArgument, "the namespace %q is not in application.namespaces of argocd-cmd-params-cm", namespace)
	}
	return nil
}

// changeApp edits an Application, provided that it is still the one on which the rights were checked.
func (s *Service) changeApp(
	ctx context.Context, checked *api.Application, change func(*api.Application) error,
) (*api.Application, error) {
	changed, err := s.store.Apps.Update(s.writingTo(ctx, checked), checked.Key(), func(app *api.Application) error {
		if app.UID != checked.UID || app.Spec.ProjectName() != checked.Spec.ProjectName() {
			return errChanged
		}
		return change(app)
	})
	return s.atNewest()(changed), err
}

var errChanged = Errorf(Aborted, "someone else has just changed the object; try again")

// appObject is the Application's name in policies.
func (s *Service) appObject(app *api.Application) string {
	return rbac.AppObject(s.store.Namespace, app.Spec.Project, app.Namespace, app.Name)
}
