package ui

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/decision"
	"github.com/gitopsd/gitopsd/internal/server/service"
	"github.com/gitopsd/gitopsd/internal/server/service/appindex"
)

const (
	// detailTimeout bounds the wait for a cluster or Git. A page is shown without their part after it.
	detailTimeout = 8 * time.Second
	// busy is how often a page looks at the pods of an Application that is not at rest.
	busy = 2 * time.Second
)

// subject is the Application that a request's path names.
type subject struct {
	App *api.Application
	May service.AppRights

	ref rpc.AppRef
}

func (u *ui) subjectOf(r *http.Request) (subject, error) {
	s := subject{ref: rpc.AppRef{Name: r.PathValue("name"), AppNamespace: r.PathValue("namespace")}}
	var err error
	s.App, err = u.Service.Apps().Get(r.Context(), rpc.AppQuery{Name: s.ref.Name, AppNamespace: s.ref.AppNamespace})
	if err == nil {
		s.May, err = u.Service.Apps().Rights(r.Context(), s.ref)
	}
	return s, err
}

func (s subject) path() string { return appPath(s.App.Namespace, s.App.Name) }

func (s subject) live() *live {
	if s.App.Syncing() || s.App.Status.Health.Status == api.Progressing || s.App.Status.Health.Status == api.Degraded {
		return &live{s.App.Key(), busy}
	}
	return &live{s.App.Key(), calm}
}

// These decide which actions a page offers.
func (s subject) Syncing() bool        { return s.App.Syncing() }
func (s subject) Paused() bool         { return paused(s.App) }
func (s subject) Pinned() bool         { return pinned(s.App) }
func (s subject) HoldsDeletions() bool { return appindex.DeletionHold(s.App) != "" }
func (s subject) AwaitsApproval() bool { return s.App.Status.Condition(api.ApprovalRequired) != nil }

// MayRollBack includes the right that pinning needs.
func (s subject) MayRollBack() bool {
	return s.May.Sync && (s.May.Update || !service.RollbackPins(s.App))
}

// Unfinished returns the revisions of a sync that is running or has failed, and so is in no entry of the history.
func (s subject) Unfinished() []string {
	op := s.App.Status.OperationState
	if op == nil || op.SyncResult == nil || op.DryRun() || op.Phase == api.PhaseSucceeded {
		return nil
	}
	return op.SyncResult.AllRevisions()
}

// Set names the ApplicationSet that made the Application, if one did.
func (s subject) Set() string { return appindex.SetOf(s.App) }

// Guards are the Application's own.
func (s subject) Guards() map[string]string { return guardsIn(s.App.Annotations) }

// ResourcePath leads to one of the Application's objects.
func (s subject) ResourcePath(key object.Key) string { return resourcePath(s.App, key) }

// tab is a link among several, of which one is the present page.
type tab struct {
	Label, Path string
	Current     bool
	Count       int
}

// appTab is one of an Application's pages. Its name ends its path and that of its template.
type appTab struct {
	name, label string
	content     func(*ui, *http.Request, subject) (any, error)
}

var appTabs = []appTab{
	{"resources", "Resources", (*ui).resources},
	{"diff", "Diff", (*ui).diff},
	{"sync", "Sync", (*ui).operation},
	{"timeline", "Timeline", (*ui).timelines},
	{"history", "History", (*ui).history},
	{"images", "Images", (*ui).images},
	{"events", "Events", (*ui).events},
	{"details", "Details", (*ui).details},
}

type appPage struct {
	subject
	Answer answer
	// Target is what is live. Wanted is set if the sources have other revisions, which are not.
	Target []commit
	Wanted []string
	Links  []link
	Tabs   []tab
	Tab    string
	// Content is the tab's, and Problem says why it is missing or incomplete.
	Content any
	Problem string
}

func (u *ui) application(r *http.Request) (*page, error) {
	s, err := u.subjectOf(r)
	if err != nil {
		return nil, err
	}
	if moved := argoLink(s, r); moved != "" {
		return &page{moved: moved}, nil
	}
	at := slices.IndexFunc(appTabs, func(t appTab) bool {
		return r.PathValue("tab") == t.name || r.PathValue("tab") == ""
	})
	if at < 0 {
		return nil, errNoPage
	}
	ctx, cancel := context.WithTimeout(r.Context(), detailTimeout)
	defer cancel()
	report, err := u.Service.Reports().Explain(ctx, s.ref)
	if err != nil {
		return nil, err
	}
	p := &appPage{
		subject: s, Answer: answerOf(s.App, report), Links: linksOf(s.App), Tabs: tabsOf(s, at), Tab: appTabs[at].name,
	}
	p.Links = append(p.Links, deepLinks(u.Service.Apps().Links(ctx, s.ref))...)
	p.Content, err = appTabs[at].content(u, r.WithContext(ctx), s)
	p.Problem = problem(err)
	shown := decision.Version{SourceSet: s.App.Spec.SourceSet(), Revisions: s.App.Status.Sync.AllRevisions()}
	deployed, found := decision.Facts{App: s.App, Operation: s.App.Status.OperationState}.LastFullSync()
	if found && s.App.Status.Sync.Status != api.Synced && !slices.Equal(deployed.Revisions, shown.Revisions) {
		p.Wanted = shown.Revisions
		shown = deployed
	}
	p.Target = u.commits(ctx, s, shown.AllSources(), shown.Revisions, nil)
	return &page{
		template: "app-" + appTabs[at].name, Title: s.App.Name + " · " + appTabs[at].label, Section: "/applications",
		Live: s.live(), Data: p,
	}, nil
}

func tabsOf(s subject, current int) []tab {
	tabs := make([]tab, len(appTabs))
	for i, t := range appTabs {
		tabs[i] = tab{Label: t.label, Path: s.path() + "/" + t.name, Current: i == current}
	}
	tabs[0].Path = s.path()
	for _, r := range s.App.Status.Resources {
		if r.Status == api.OutOfSync {
			tabs[1].Count++
		}
	}
	return tabs
}

// argoLink returns the page that Argo CD shows for the request's parameters, or "".
func argoLink(s subject, r *http.Request) string {
	query := r.URL.Query()
	switch node := strings.Split(query.Get("node"), "/"); {
	case query.Get("operation") == "true":
		return s.path() + "/sync"
	case query.Has("rollback"):
		return s.path() + "/history"
	case len(node) < 4:
		return ""
	case node[1] == "Application" && node[3] == s.App.Name:
		return s.path() + "/details"
	default:
		path := resourcePath(s.App, object.Key{Group: node[0], Kind: node[1], Namespace: node[2], Name: node[3]})
		if slices.Contains([]string{"logs", "events"}, query.Get("tab")) {
			path += "&tab=" + query.Get("tab")
		}
		return path
	}
}

func (u *ui) events(r *http.Request, s subject) (any, error) {
	return u.eventsOf(r.Context(), service.EventsQuery{AppRef: s.ref})
}

func (u *ui) images(r *http.Request, s subject) (any, error) {
	return u.Service.Reports().TrackedImages(r.Context(), s.ref)
}

func (u *ui) details(r *http.Request, s subject) (any, error) {
	windows, err := u.Service.Reports().SyncWindows(r.Context(), s.ref)
	if err != nil {
		return nil, err
	}
	return windowsOf(windows.AssignedWindows), nil
}
