package ui

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/record"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/api/syncoptions"
	"github.com/gitopsd/gitopsd/internal/server/service"
)

// syncOption is one of the sync options that the form has a box for.
type syncOption struct {
	Name        syncoptions.Option
	Label, Help string
	On          bool
}

var syncOptions = []syncOption{
	{Name: syncoptions.CreateNamespace, Label: "Create the namespace", Help: "If the destination namespace is missing"},
	{Name: syncoptions.ServerSideApply, Label: "Apply on the server", Help: "Let the API server merge the fields"},
	{Name: syncoptions.PruneLast, Label: "Prune last", Help: "After everything else is healthy"},
	{Name: syncoptions.Replace, Label: "Replace", Help: "Write whole objects in place of patching them"},
}

type syncForm struct {
	*service.SyncPreview
	Target    []commit
	Options   []syncOption
	Resources []syncChoice
	Prune     bool
	Window    *service.SyncWindows
}

type syncChoice struct {
	api.ResourceStatus
	Value string
}

func (u *ui) askSync(r *http.Request, s subject) (any, error) {
	preview, err := u.Service.Operations().PreviewSync(r.Context(), s.ref)
	if err != nil {
		return nil, err
	}
	form := syncForm{SyncPreview: preview, Prune: s.App.Spec.AutoPrunes()}
	form.Target = u.commits(r.Context(), s, s.App.Spec.AllSources(), form.Revisions, nil)
	for _, option := range syncOptions {
		option.On = syncoptions.Options(s.App.Spec.Policy().SyncOptions).On(option.Name)
		form.Options = append(form.Options, option)
	}
	for _, status := range s.App.Status.Resources {
		if !status.Hook {
			form.Resources = append(form.Resources, syncChoice{status, keyQuery(status.Key()).Encode()})
		}
	}
	// OutOfSync comes first.
	slices.SortStableFunc(form.Resources, func(a, b syncChoice) int { return cmp.Compare(a.Status, b.Status) })
	form.Window, err = u.Service.Reports().SyncWindows(r.Context(), s.ref)
	return form, err
}

type approval struct {
	shownSync
	Target []commit
	Reason string
	Prune  bool
}

func (u *ui) askApproval(r *http.Request, s subject) (any, error) {
	return u.approvalOf(r, s, api.ApprovalRequired)
}

// approvalOf shows the sync that ends the hold of this condition.
func (u *ui) approvalOf(r *http.Request, s subject, conditionType string) (approval, error) {
	preview, err := u.Service.Operations().PreviewSync(r.Context(), s.ref)
	if err != nil {
		return approval{}, err
	}
	a := approval{Target: u.commits(r.Context(), s, s.App.Spec.AllSources(), preview.Revisions, nil)}
	a.Prune = s.App.Spec.AutoPrunes()
	if condition := s.App.Status.Condition(conditionType); condition != nil {
		hold, _ := record.Of(s.App).HoldOf(*condition)
		a.Reason = hold.Reason
	}
	a.shownSync, err = shownSyncOf(s, preview)
	return a, err
}

// sync deploys the revisions that the form showed, whatever has been pushed since.
func (u *ui) sync(r *http.Request, s subject) (string, error) {
	request, err := syncRequestOf(r.PostForm, s.App)
	if err == nil {
		request.AppRef = s.ref
		_, err = u.Service.Operations().Sync(r.Context(), request)
	}
	return s.path() + "/sync", err
}

func syncRequestOf(form url.Values, app *api.Application) (rpc.SyncRequest, error) {
	request := rpc.SyncRequest{Prune: form.Has("prune"), DryRun: form.Has("dryRun"), Reviewed: form.Get("reviewed")}
	for i, revision := range form["revision"] {
		request.Revisions = append(request.Revisions, revision)
		request.SourcePositions = append(request.SourcePositions, int64(i+1))
	}
	if strategy := (&api.StrategyOptions{Force: form.Has("force")}); form.Has("skipHooks") {
		request.Strategy = &api.SyncStrategy{Apply: strategy}
	} else if strategy.Force {
		request.Strategy = &api.SyncStrategy{Hook: strategy}
	}
	// An approval has no choices. The form for a sync says how many resources it offered.
	if !form.Has("offered") {
		return request, nil
	}
	request.SyncOptions = &rpc.SyncOptions{Items: chosenOptions(form["option"], app.Spec.Policy().SyncOptions)}
	switch chosen := form["resource"]; {
	case strconv.Itoa(len(chosen)) == form.Get("offered"):
	case len(chosen) == 0:
		return request, service.Errorf(service.InvalidArgument, "Choose at least one resource to sync.")
	default:
		for _, text := range chosen {
			query, _ := url.ParseQuery(text) // What does not parse names no object.
			key := keyIn(query)
			request.Resources = append(request.Resources, api.ResourceSelector{
				Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name,
			})
		}
	}
	return request, nil
}

// chosenOptions keeps those of the Application's own options that the form has no box for.
func chosenOptions(ticked, own []string) []string {
	options := slices.Clone(own)
	for _, option := range syncOptions {
		name := string(option.Name)
		if on := slices.Contains(ticked, name); on != syncoptions.Options(own).On(option.Name) {
			options = slices.DeleteFunc(options, func(text string) bool {
				return strings.HasPrefix(strings.ToLower(text), strings.ToLower(name)+"=")
			})
			options = append(options, name+"="+strconv.FormatBool(on))
		}
	}
	return options
}
