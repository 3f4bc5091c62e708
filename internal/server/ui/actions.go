package ui

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/server/service"
)

// deleteResource stands beside the names of an object's own actions.
const deleteResource = "delete"

// action is something that a user can do to an Application. The service alone decides who may.
type action struct {
	// ask returns what the template action-NAME shows before the user confirms. It is nil if one click is enough.
	ask func(*ui, *http.Request, subject) (any, error)
	// take returns the path to go on to.
	take func(*ui, *http.Request, subject) (string, error)
}

var actions = map[string]action{
	"takeover":  {(*ui).askTakeOver, (*ui).sync},
	"refresh":   {nil, (*ui).refresh},
	"resume":    {nil, (*ui).resume},
	"unpin":     {askPlainly, (*ui).unpin},
	"pause":     {askPlainly, (*ui).pause},
	"terminate": {(*ui).askTermination, (*ui).terminate},
	"sync":      {(*ui).askSync, (*ui).sync},
	"approve":   {(*ui).askApproval, (*ui).sync},
	"promote":   {(*ui).askPromotion, (*ui).promote},
	"rollback":  {(*ui).askRollback, (*ui).rollBack},
	"confirm":   {(*ui).askConfirmation, (*ui).confirm},
	"delete":    {(*ui).askDeletion, (*ui).delete},
	"resource":  {(*ui).askResourceAction, (*ui).actOnResource},
}

// question is the page before an action. It is never live: what it shows is what is agreed to.
type question struct {
	subject
	Content any
}

func (u *ui) askAction(r *http.Request) (*page, error) {
	name := r.PathValue("action")
	s, err := u.subjectOf(r)
	if err != nil {
		return nil, err
	} else if actions[name].ask == nil {
		return nil, errNoPage
	}
	content, err := actions[name].ask(u, r, s)
	return &page{
		template: "action-" + name, Title: s.App.Name + " · " + sentence(name), Section: "/applications",
		Narrow: name != "approve" && name != "takeover" && name != "rollback", Data: question{s, content},
	}, err
}

func (u *ui) takeAction(r *http.Request) (string, error) {
	chosen, known := actions[r.PathValue("action")]
	if !known {
		return "", errNoPage
	}
	s, err := u.subjectOf(r)
	if err != nil {
		return "", err
	}
	return chosen.take(u, r, s)
}

func askPlainly(*ui, *http.Request, subject) (any, error) { return nil, nil }

// refresh waits a while for the result, so that the page that follows usually shows it.
// The refresh goes on in any case.
func (u *ui) refresh(r *http.Request, s subject) (string, error) {
	ctx, cancel := context.WithTimeout(r.Context(), detailTimeout)
	defer cancel()
	_, err := u.Service.Apps().Get(ctx, rpc.AppQuery{
		Name: s.ref.Name, AppNamespace: s.ref.AppNamespace, Refresh: cmp.Or(r.PostFormValue("depth"), api.RefreshNormal),
	})
	if ctx.Err() != nil {
		err = nil
	}
	if at := slices.IndexFunc(appTabs, func(t appTab) bool { return t.name == r.PostFormValue("tab") }); at > 0 {
		return s.path() + "/" + appTabs[at].name, err
	}
	return s.path(), err
}

func (u *ui) pause(r *http.Request, s subject) (string, error) {
	_, err := u.Service.Operations().Pause(r.Context(), rpc.PauseRequest{AppRef: s.ref, Reason: r.PostFormValue("reason")})
	return s.path(), err
}

func (u *ui) resume(r *http.Request, s subject) (string, error) {
	_, err := u.Service.Operations().Resume(r.Context(), s.ref)
	return s.path(), err
}

func (u *ui) unpin(r *http.Request, s subject) (string, error) {
	_, err := u.Service.Operations().Unpin(r.Context(), s.ref)
	return s.path(), err
}

// reviewedIn names the Application and the state that the form showed.
func (s subject) reviewedIn(r *http.Request) rpc.ReviewedRef {
	return rpc.ReviewedRef{AppRef: s.ref, Reviewed: r.PostFormValue("reviewed")}
}

func (u *ui) askTermination(r *http.Request, s subject) (any, error) {
	return u.Service.Operations().PreviewTermination(r.Context(), s.ref)
}

func (u *ui) terminate(r *http.Request, s subject) (string, error) {
	_, err := u.Service.Operations().Terminate(r.Context(), s.reviewedIn(r))
	return s.path() + "/sync", err
}

type rollback struct {
	shownSync
	From, To deployment
	// Pins says that auto-sync would undo a plain rollback, and AlwaysPrunes that the user has no choice.
	Pins, AlwaysPrunes bool
}

func entryIn(r *http.Request, s subject) (api.HistoryEntry, error) {
	for _, entry := range s.App.Status.History {
		if strconv.FormatInt(entry.ID, 10) == r.FormValue("id") {
			return entry, nil
		}
	}
	return api.HistoryEntry{}, service.Errorf(service.NotFound, "The history of %s has no such deployment.", s.App.Name)
}

func (u *ui) askRollback(r *http.Request, s subject) (any, error) {
	entry, err := entryIn(r, s)
	if err != nil {
		return nil, err
	}
	preview, err := u.Service.Operations().PreviewRollback(r.Context(), rpc.RollbackRequest{AppRef: s.ref, ID: entry.ID})
	if err != nil {
		return nil, err
	}
	history := s.App.Status.History
	shown := rollback{
		From: u.deploymentOf(r.Context(), s, history[len(history)-1]), To: u.deploymentOf(r.Context(), s, entry),
		Pins: service.RollbackPins(s.App), AlwaysPrunes: s.App.Spec.AutoPrunes(),
	}
	shown.shownSync, err = shownSyncOf(s, preview)
	return shown, err
}

func (u *ui) rollBack(r *http.Request, s subject) (string, error) {
	entry, err := entryIn(r, s)
	if err == nil {
		_, err = u.Service.Operations().Restore(r.Context(), rpc.RollbackRequest{
			AppRef: s.ref, ID: entry.ID, Prune: r.PostForm.Has("prune"), Reviewed: r.PostFormValue("reviewed"),
		})
	}
	return s.path() + "/sync", err
}
