package handlers

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/gitopsd/gitopsd/events"
	"github.com/gitopsd/gitopsd/handlers/internal/gitpush"
	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/api/settings"
	"github.com/gitopsd/gitopsd/internal/appset/generator"
	"github.com/gitopsd/gitopsd/internal/kube/store"
	"github.com/gitopsd/gitopsd/internal/server/deliveries"
)

const (
	keyMaxPayload     = "webhook.maxPayloadSizeMB"
	defaultMaxPayload = 25
)

// GitWebhook returns the handler of /api/webhook, which turns the deliveries of
// Git hosts into GitPushed events. It lists apps and sets only to name them in its reply and in the log.
func GitWebhook(bus *events.Bus, objects *store.Store, log *deliveries.Log) http.Handler {
	return &gitWebhook{
		receiver: newReceiver("git", log), publish: bus.Publish,
		settings: objects.Settings, apps: objects.Apps.List, sets: objects.Sets.List,
	}
}

type gitWebhook struct {
	*receiver

	publish  func(events.Event) string
	settings *settings.Live
	apps     func() []*api.Application
	sets     func() []*api.ApplicationSet
}

// gitReply is what Git hosts show in their list of deliveries.
type gitReply struct {
	Message         string   `json:"message"`
	Applications    []string `json:"applications,omitempty"`
	ApplicationSets []string `json:"applicationSets,omitempty"`
}

func (h *gitWebhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	snapshot := h.settings.Current()
	// The cap keeps the shift from overflowing.
	limit := min(snapshot.Size(keyMaxPayload, defaultMaxPayload), 1024) << 20
	record := &deliveries.Delivery{}
	h.serve(w, r, limit, record, func(body []byte) (any, *refusal) {
		return h.deliver(snapshot, gitpush.NewRequest(r.Header, body), record)
	})
}

func (h *gitWebhook) deliver(
	snapshot *settings.Snapshot, request gitpush.Request, record *deliveries.Delivery,
) (any, *refusal) {
	provider, err := gitpush.Detect(request)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	verified, err := provider.Verify(snapshot, request)
	record.Via, record.Verified = provider.Name, verified && err == nil
	if err != nil {
		record.Message = err.Error()
		// What the delivery claims is only shown, so that a person can find the host whose secret is wrong.
		if claimed, err := provider.Parse(request); err == nil {
			record.Repositories, record.Pushed = claimed.Repositories, refNames(claimed)
		}
		h.warn("a Git webhook was refused", provider.Name, "error", err)
		return nil, refuse(http.StatusUnauthorized,
			"the delivery does not prove the secret for %s; the log of gitopsd says why", provider.Name)
	}
	delivery, err := provider.Parse(request)
	if err != nil {
		h.warn("a Git webhook is malformed", provider.Name, "error", err)
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	if delivery.Kind == gitpush.Other {
		record.Outcome, record.Message = deliveries.Acknowledged, "Only pushes and pull requests cause work."
		return gitReply{Message: "Acknowledged. " + record.Message}, nil
	}
	if delivery.Path != "" {
		delivery.Repositories = h.repositoriesEndingIn(delivery.Path)
	}
	for _, repository := range delivery.Repositories {
		h.publish(&events.GitPushed{Repository: repository, Refs: delivery.Refs, Via: provider.Name, Verified: verified})
	}
	slog.Debug("Git webhook", "via", provider.Name,
		"verified", verified, "repositories", delivery.Repositories, "refs", len(delivery.Refs))
	reply := h.explain(delivery)
	reply.ApplicationSets = h.setsOf(delivery)
	if len(reply.ApplicationSets) > 0 && len(reply.Applications) == 0 {
		reply.Message = "These ApplicationSets are generated again."
	}
	recordGit(record, delivery, reply)
	if !verified {
		h.warn("Git webhooks are taken as throttled hints, since no secret is set for them", provider.Name,
			"secret", settings.MainSecret, "key", provider.SecretKey)
		return gitReply{Message: fmt.Sprintf("Taken as a hint. Set %s to have deliveries verified and their Applications listed.", provider.SecretKey)}, nil
	}
	return reply, nil
}

func recordGit(record *deliveries.Delivery, delivery gitpush.Delivery, reply gitReply) {
	record.Repositories = delivery.Repositories
	record.Message, record.Apps = reply.Message, reply.Applications
	if len(reply.Applications) == 0 && len(reply.ApplicationSets) > 0 {
		record.Message = "Only ApplicationSets follow what was pushed, and they are generated again."
	}
	record.Pushed = refNames(delivery)
	switch {
	case delivery.Kind == gitpush.Activity:
		record.Outcome = deliveries.Acknowledged
	case len(reply.Applications)+len(reply.ApplicationSets) > 0:
		record.Outcome = deliveries.Matched
	default:
		record.Outcome = deliveries.Unmatched
	}
}

// moves reports whether a revision follows one of the pushed refs.
func moves(delivery gitpush.Delivery, revision string) bool {
	return slices.ContainsFunc(delivery.Refs, func(ref events.Ref) bool {
		return giturl.Follows(cmp.Or(revision, "HEAD"), ref.Name, delivery.DefaultBranch)
	})
}

func refNames(delivery gitpush.Delivery) (names []string) {
	for _, ref := range delivery.Refs {
		names = append(names, ref.Name)
	}
	return names
}

// setsOf names the ApplicationSets whose generators follow what was pushed, or ask the Git host about the repository.
func (h *gitWebhook) setsOf(delivery gitpush.Delivery) (keys []string) {
	follows := func(revision generator.Revision) bool {
		return slices.Contains(delivery.Repositories, giturl.Normalize(revision.RepoURL)) && moves(delivery, revision.Name)
	}
	for _, set := range h.sets() {
		uses, _ := generator.Declared(set.Spec.Generators) // The set's own status names what is malformed.
		if slices.ContainsFunc(uses.Revisions, follows) || slices.ContainsFunc(delivery.Repositories, uses.Asks) {
			keys = append(keys, set.Key())
		}
	}
	return keys
}

// eachGitSource visits every Git source of every Application, with its repository's normal form.
func (h *gitWebhook) eachGitSource(visit func(app *api.Application, repository, revision string)) {
	normal := map[string]string{}
	for _, app := range h.apps() {
		for _, source := range app.Spec.AllSources() {
			if !source.InGit() {
				continue
			}
			if _, known := normal[source.RepoURL]; !known {
				normal[source.RepoURL] = giturl.Normalize(source.RepoURL)
			}
			visit(app, normal[source.RepoURL], giturl.WithTagPrefix(source.TargetRevision, source.TagPrefix))
		}
	}
}

func (h *gitWebhook) repositoriesEndingIn(path string) []string {
	found := map[string]bool{}
	h.eachGitSource(func(_ *api.Application, repository, _ string) {
		if strings.HasSuffix(repository, "/"+path) {
			found[repository] = true
		}
	})
	for _, set := range h.sets() {
		uses, _ := generator.Declared(set.Spec.Generators)
		for _, revision := range uses.Revisions {
			if repository := giturl.Normalize(revision.RepoURL); strings.HasSuffix(repository, "/"+path) {
				found[repository] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// explain names the Applications that follow what was pushed, or says why none does.
func (h *gitWebhook) explain(delivery gitpush.Delivery) gitReply {
	if delivery.Kind == gitpush.Activity {
		return gitReply{Message: "The repository is read again if anything uses it."}
	}
	var matched []string
	follows := map[string]bool{}
	h.eachGitSource(func(app *api.Application, repository, revision string) {
		if !slices.Contains(delivery.Repositories, repository) {
			return
		}
		revision = cmp.Or(revision, "HEAD")
		if _, known := follows[revision]; !known {
			follows[revision] = moves(delivery, revision)
		}
		if follows[revision] {
			matched = append(matched, app.Key())
		}
	})
	switch {
	case len(matched) > 0:
		slices.Sort(matched)
		return gitReply{Message: "These Applications follow what was pushed.", Applications: slices.Compact(matched)}
	case len(follows) > 0:
		return gitReply{Message: fmt.Sprintf("No Application follows %s. Those of this repository follow %s.",
			strings.Join(refNames(delivery), ", "), strings.Join(slices.Sorted(maps.Keys(follows)), ", "))}
	}
	return gitReply{
		Message: fmt.Sprintf("No Application has a source in %s.", strings.Join(delivery.Repositories, " or ")+delivery.Path),
	}
}
