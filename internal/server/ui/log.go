package ui

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
	"github.com/gitopsd/gitopsd/internal/platform/queue"
	"github.com/gitopsd/gitopsd/internal/server/service"
	"github.com/gitopsd/gitopsd/internal/server/service/tree"
)

// tailLines is how much of each pod's past a log starts with.
const tailLines = 500

// terminalCodes are the escape sequences for colours and the cursor.
var terminalCodes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]`)

type logForm struct {
	Query      url.Values
	Containers []string
	Stream     string
}

func (u *ui) logFormOf(ctx context.Context, s subject, address *url.URL, pods []tree.Node) (logForm, error) {
	containers, err := u.containersOf(ctx, s, pods[0].Key())
	return logForm{
		Query: address.Query(), Containers: containers, Stream: withQuery(s.path()+"/log", address.Query()),
	}, err
}

func (u *ui) containersOf(ctx context.Context, s subject, pod object.Key) (names []string, err error) {
	live, err := u.Service.Resources().Get(ctx, s.resourceRef(pod))
	if err != nil {
		return nil, err
	}
	var decoded corev1.Pod
	err = json.Unmarshal([]byte(live.Manifest), &decoded)
	for _, container := range slices.Concat(decoded.Spec.Containers, decoded.Spec.InitContainers) {
		names = append(names, container.Name)
	}
	return names, err
}

// logLine is the Line of log.js.
type logLine struct {
	Time string `json:"time"`
	Pod  string `json:"pod"`
	Text string `json:"text"`
}

// streamLog ends with an event that says why, since a browser cannot read the body of a stream that was refused.
func (u *ui) streamLog(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	out := openStream(w)
	key := keyIn(query)
	q := rpc.LogsQuery{
		AppRef: rpc.AppRef{Name: r.PathValue("name"), AppNamespace: r.PathValue("namespace")},
		Group:  key.Group, Kind: key.Kind, Namespace: key.Namespace, ResourceName: key.Name,
		Container: query.Get("container"), Filter: query.Get("filter"), Previous: query.Has("previous"),
		Follow: !query.Has("previous"), TailLines: tailLines, Newest: true,
	}
	r, err := u.authenticate(r)
	for again := true; again && err == nil; again = q.Follow && r.Context().Err() == nil {
		err = u.sendLog(r.Context(), out, q, key)
	}
	if r.Context().Err() == nil {
		_ = out.send("end", cmp.Or(problem(err), "The log has ended")) // The stream ends either way.
	}
}

// sendLog sends the log of the object's present pods. When following, it returns once those pods change.
func (u *ui) sendLog(ctx context.Context, out stream, q rpc.LogsQuery, key object.Key) error {
	pods, err := u.podStates(ctx, q.AppRef, key)
	if err != nil {
		return err
	}
	count := humanize.Count(len(pods), "pod")
	if most := u.Service.Resources().MostLogPods(); len(pods) > most {
		count = fmt.Sprintf("the newest %d of %s", most, count)
	}
	if err := out.send("begin", count); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for queue.Pause(ctx, busy, nil); ctx.Err() == nil; queue.Pause(ctx, busy, nil) {
			if now, err := u.podStates(ctx, q.AppRef, key); q.Follow && (err != nil || !slices.Equal(now, pods)) {
				return
			}
		}
	}()
	err = u.Service.Resources().PodLogs(ctx, q, func(entry rpc.LogEntry) error {
		if entry.Last {
			return nil
		}
		text := terminalCodes.ReplaceAllString(entry.Content, "")
		return out.send("line", logLine{entry.TimeStampStr, entry.PodName, text})
	})
	switch {
	case ctx.Err() != nil:
		return nil // The pods have changed, or the browser has gone.
	case !q.Follow:
		return err
	case err != nil:
		if code := service.Classify(err).Code; code == service.PermissionDenied || code == service.Unauthenticated {
			return err
		}
		if err := out.send("line", logLine{Time: time.Now().Format(time.RFC3339), Text: problem(err)}); err != nil {
			return err
		}
	}
	// A container that has ended or not started may yet run, or be replaced.
	<-ctx.Done()
	return nil
}

// podStates has an entry for each of the object's pods, which changes when the pod starts or restarts.
func (u *ui) podStates(ctx context.Context, app rpc.AppRef, key object.Key) ([]string, error) {
	whole, err := u.Service.Resources().Tree(ctx, service.ResourcesQuery{
		ApplicationName: app.Name, AppNamespace: app.AppNamespace,
	})
	if err != nil {
		return nil, err
	}
	var states []string
	for _, pod := range podsOf(key, whole.Nodes) {
		states = append(states, fmt.Sprint(pod.UID, noteOf(pod)))
	}
	slices.Sort(states)
	return states, nil
}
