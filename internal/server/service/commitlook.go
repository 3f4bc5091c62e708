package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/record"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/deletion"
	"github.com/gitopsd/gitopsd/internal/appset"
	"github.com/gitopsd/gitopsd/internal/appset/controller"
	"github.com/gitopsd/gitopsd/internal/kube"
	"github.com/gitopsd/gitopsd/internal/kube/cluster"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
	"github.com/gitopsd/gitopsd/internal/server/service/commit"
	"github.com/gitopsd/gitopsd/internal/server/service/wait"
)

// commitLook judges each Application that a commit affects.
type commitLook struct {
	Commits
	reach *commit.Reach
	about rpc.CommitStatus

	// The rest belongs to one call of status.
	allowed *rbac.Rights
	// confirm reads children from the API server.
	confirm bool
	rows    map[object.Key]rpc.CommitApp
	// declared holds those that a parent or a set has had the last word on.
	declared map[object.Key]bool
}

func (l *commitLook) status(ctx context.Context, confirm bool) (status rpc.CommitStatus, err error) {
	l.allowed, err = l.rights(ctx)
	if err != nil {
		return status, err
	}
	l.confirm = confirm
	l.rows = map[object.Key]rpc.CommitApp{}
	l.declared = map[object.Key]bool{}
	l.reach.Lock()
	defer l.reach.Unlock()
	followed := false
	for _, app := range l.store.Apps.List() {
		if !l.sees(app) || len(l.reach.Sources(ctx, app)) == 0 {
			continue
		}
		followed = true
		if affected, _ := l.reach.Affects(ctx, app); affected && !l.declared[deletion.KeyOf(app)] {
			l.addApp(ctx, app, "")
		}
	}
	for _, set := range l.store.Sets.List() {
		branch, changedFolder := l.reach.Reads(ctx, set)
		followed = followed || branch && l.seesSet(set)
		if changedFolder && l.seesSet(set) {
			l.addMembers(ctx, set, nil)
		}
	}
	status = l.about
	status.Applications = slices.AppendSeq([]rpc.CommitApp{}, maps.Values(l.rows))
	status.Verdict = sumUp(status.Applications)
	if failure := l.reach.Refresh(); failure != nil {
		status.Verdict = rpc.Verdict{State: rpc.Waiting, Reason: redact.Text(failure.Error())}
	} else if !followed {
		status.Verdict = rpc.Verdict{State: rpc.Failed, Reason: "no Application follows a branch or tag that includes it"}
	}
	return status, context.Cause(ctx)
}

// sumUp sorts the rows, the worst first.
func sumUp(rows []rpc.CommitApp) rpc.Verdict {
	order := []rpc.State{rpc.Failed, rpc.Waiting, rpc.Reached}
	slices.SortFunc(rows, func(a, b rpc.CommitApp) int {
		return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind))
	})
	if len(rows) == 0 || rows[0].State == rpc.Reached {
		return rpc.Verdict{State: rpc.Reached}
	}
	var worst []string
	for _, row := range rows {
		if row.State == rows[0].State {
			worst = append(worst, row.Name+" ("+row.Reason+")")
		}
	}
	return rpc.Verdict{State: rows[0].State, Reason: humanize.List(worst, 3)}
}

func (l *commitLook) sees(app *api.Application) bool {
	return l.allowed.Allows(rbac.Applications, rbac.Get, l.appObject(app))
}

// seesSet reports whether the caller may see one of a set's Applications, or could if it had any.
func (l *commitLook) seesSet(set *api.ApplicationSet) bool {
	first := &api.Application{ObjectMeta: set.ObjectMeta, Spec: api.ApplicationSpec{Project: appset.FixedProject(set)}}
	return first.Spec.Project != "" && l.sees(first) ||
		slices.ContainsFunc(l.store.Apps.List(), func(app *api.Application) bool {
			return metav1.IsControlledBy(app, set) && l.sees(app)
		})
}

func (l *commitLook) put(key object.Key, via string, state rpc.State, reason string, holds ...string) {
	l.rows[key] = rpc.CommitApp{
		Verdict: rpc.Verdict{State: state, Reason: redact.Text(reason)},
		Kind:    key.Kind, Namespace: key.Namespace, Name: key.Name, Via: via, Holds: holds,
	}
}

// addApp judges an Application and then its children. Via is empty unless the commit changes the Application itself.
func (l *commitLook) addApp(ctx context.Context, app *api.Application, via string) {
	affected, children := l.reach.Affects(ctx, app)
	verdict, current := l.judge(ctx, app, affected)
	key := deletion.KeyOf(app)
	row := rpc.CommitApp{Verdict: verdict, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Via: via}
	row.Cluster = redact.Text(cmp.Or(app.Spec.Destination.Name, app.Spec.Destination.Server))
	if verdict.State == rpc.Waiting {
		row.Holds = l.holdsOf(app)
	}
	l.rows[key] = row
	synced := current && !wait.Outdated(app) && app.Status.Sync.Status == api.Synced
	// Which children a new spec changes is not known, so all count.
	for _, res := range app.Status.Resources {
		known := slices.ContainsFunc(children, func(c commit.Child) bool { return c.Key == res.Key() })
		if via != "" && commit.IsChild(res.Key()) && !res.Hook && !res.RequiresPruning && !known {
			children = append(slices.Clip(children), commit.Child{Key: res.Key()})
		}
	}
	for _, child := range children {
		if child.Key != key && !l.declared[child.Key] {
			l.declared[child.Key] = true
			l.addChild(ctx, app, synced, child)
		}
	}
}

// judge also reports whether the status is of the commit or a later one. That matters only if its files are affected.
func (l *commitLook) judge(ctx context.Context, app *api.Application, affected bool) (_ rpc.Verdict, current bool) {
	compared, sources := app.Status.Sync.AllRevisions(), app.Spec.AllSources()
	if len(compared) == 0 || len(compared) != len(sources) || slices.Contains(compared, "") {
		reason := "it has not been compared yet"
		if len(app.Status.Conditions) > 0 {
			reason = app.Status.Conditions[0].Message
		}
		return rpc.Verdict{State: rpc.Waiting, Reason: reason}, false
	}
	for _, i := range l.reach.Sources(ctx, app) {
		if affected && !l.reach.Includes(ctx, sources[i].RepoURL, compared[i]) {
			return rpc.Verdict{State: rpc.Waiting, Reason: "it is still at " + humanize.Revisions(compared[i])}, false
		}
	}
	// The only error is for a revision that the Application does not have.
	verdict, _ := l.Apps().judgeAtRevision(ctx, rpc.WaitRequest{Revision: compared[0]}, app)
	return verdict, true
}

func (l *commitLook) holdsOf(app *api.Application) []string {
	holds := messagesOf(record.Of(app).Holds)
	set := l.store.SetOf(app)
	switch {
	case app.Spec.AutoSync() != nil || app.Status.Sync.Status != api.OutOfSync || app.Status.OperationState.InProgress():
		return holds
	case set != nil && set.Spec.Strategy.Rolling():
		return append(holds, "it waits for its step in the rollout of the ApplicationSet "+set.Name)
	}
	return append(holds, "auto-sync is off; it waits for: gitopsd app sync "+app.CommandName(l.store.Namespace))
}

func messagesOf(holds []record.Hold) (messages []string) {
	for _, hold := range holds {
		messages = append(messages, hold.AsCondition().Message)
	}
	return messages
}

// addChild overrules what the child's own sources say: until its parent has synced, the child has its old spec.
func (l *commitLook) addChild(ctx context.Context, parent *api.Application, synced bool, child commit.Child) {
	via, key := "Application "+parent.Name, child.Namespace+"/"+child.Name
	inStatus := func(res api.ResourceStatus) bool { return res.Key() == child.Key }
	switch {
	case !synced:
		l.put(child.Key, via, rpc.Waiting, "its parent has not synced it yet")
		return
	case !slices.ContainsFunc(parent.Status.Resources, inStatus):
		delete(l.rows, child.Key)
		return
	case child.Kind == kube.ApplicationSets.Kind:
		l.addChildSet(ctx, parent, child)
		return
	}
	app, err := descendants{Apps: l.Apps()}.child(ctx, parent, key, l.confirm)
	switch {
	case err != nil:
		l.put(child.Key, via, rpc.Failed, Classify(err).Message)
	case app == nil:
		l.put(child.Key, via, rpc.Waiting, "it does not exist yet")
	case !l.sees(app):
		l.put(child.Key, via, rpc.Failed, errHidden.Error())
	default:
		l.addApp(ctx, app, via)
	}
}

func (l *commitLook) addChildSet(ctx context.Context, parent *api.Application, child commit.Child) {
	via := "Application " + parent.Name
	set := l.store.Sets.Get(child.Namespace + "/" + child.Name)
	var err error
	if cluster.ServerOf(l.store.Settings.Current(), parent) != api.InClusterServer {
		err = errors.New("it is in another cluster; wait for it at that cluster's server")
	} else if l.confirm {
		set, err = fresh(ctx, l.Service, l.store.Sets, child.Namespace, child.Name)
	}
	switch {
	case err != nil:
		l.put(child.Key, via, rpc.Failed, err.Error())
	case set == nil:
		l.put(child.Key, via, rpc.Waiting, "it does not exist yet")
	default:
		l.addMembers(ctx, set, &child)
	}
}

// addMembers overrules what the members' own sources say, as addChild does.
func (l *commitLook) addMembers(ctx context.Context, set *api.ApplicationSet, manifest *commit.Child) {
	effect, via := l.reach.OnSet(ctx, set, manifest), "ApplicationSet "+set.Name
	if err := errors.Join(effect.Pending.Errors...); err != nil {
		key := object.Key{Group: api.Group, Kind: kube.ApplicationSets.Kind, Namespace: set.Namespace, Name: set.Name}
		l.put(key, "", rpc.Failed, fmt.Sprint("it cannot generate: ", err))
		return
	}
	for _, member := range effect.Members {
		key, app := deletion.KeyOf(member), l.store.Apps.Get(member.Key())
		if !l.sees(cmp.Or(app, member)) {
			continue
		}
		l.declared[key] = true
		isUpdate := func(u controller.Update) bool { return u.App == member.Name }
		switch {
		case slices.Contains(effect.Pending.Created, member.Name):
			l.put(key, via, rpc.Waiting, "its set has not created it yet")
		case slices.ContainsFunc(effect.Pending.Updated, isUpdate):
			l.put(key, via, rpc.Waiting, "its set has not updated it yet")
		case app == nil:
			delete(l.rows, key)
		case app.DeletionTimestamp != nil:
			l.put(key, via, rpc.Waiting, "it is being deleted", messagesOf(record.Of(app).Holds)...)
		case slices.Contains(effect.Pending.Deleted, member.Name):
			l.put(key, via, rpc.Waiting, "its set has not deleted it yet", heldBy(set)...)
		default:
			l.addApp(ctx, app, via)
		}
	}
}

func heldBy(set *api.ApplicationSet) []string {
	if c := set.Status.Condition(api.PruneHeld); c != nil && c.Status == metav1.ConditionTrue {
		return []string{c.Message}
	}
	return nil
}
