package ui

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
	"github.com/gitopsd/gitopsd/internal/server/service"
)

// commitTimeout is short, since a revision can be shown without its author and message.
const commitTimeout = 2 * time.Second

// longestSetting is the longest value that a row of the history shows.
const longestSetting = 100

// commit is one source's revision. A chart's has no author, and its name for a subject.
type commit struct {
	Revision        link
	Author, Subject string
	// Path is that of the page that tells where a commit is live.
	Path string
}

// commits describes revisions of the Application's sources, or of those of an entry of its history.
func (u *ui) commits(
	ctx context.Context, s subject, sources []api.Source, revisions []string, entry *int64,
) (commits []commit) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	for i, revision := range revisions[:min(len(revisions), len(sources))] {
		c := commit{Revision: link{humanize.Revisions(revision), commitURL(sources[i], revision)}, Subject: sources[i].Chart}
		c.Path = commitPath(sources[i], revision)
		if c.Subject == "" && giturl.IsHex(revision) {
			if found, err := u.Service.Reports().RevisionMetadata(ctx,
				service.RevisionQuery{AppRef: s.ref, Revision: revision, SourceIndex: i, VersionID: entry}); err == nil {
				c.Author, _, _ = strings.Cut(found.Author, " <")
				c.Subject, _, _ = strings.Cut(found.Message, "\n")
			}
		}
		commits = append(commits, c)
	}
	return commits
}

type deployment struct {
	api.HistoryEntry
	Commits []commit
	// Live says that nothing has been applied since the deployment, and that nothing differs from it.
	Live, Pinned bool
	// Differences are the settings of the sources that differ from those of the entry before.
	Differences []string
}

func (u *ui) deploymentOf(ctx context.Context, s subject, entry api.HistoryEntry) deployment {
	return deployment{
		HistoryEntry: entry, Commits: u.commits(ctx, s, entry.AllSources(), entry.AllRevisions(), &entry.ID),
		Live: entry.ID == s.App.Status.History[len(s.App.Status.History)-1].ID && s.Unfinished() == nil &&
			s.App.Status.Sync.Status == api.Synced,
		Pinned: s.App.PinnedTo(entry.ID),
	}
}

func (u *ui) history(r *http.Request, s subject) (any, error) {
	var all []deployment
	for i, entry := range slices.Backward(s.App.Status.History) {
		shown := u.deploymentOf(r.Context(), s, entry)
		if i > 0 {
			shown.Differences = sourceDifferences(s.App.Status.History[i-1].AllSources(), entry.AllSources())
		}
		all = append(all, shown)
	}
	return all, nil
}

// sourceDifferences names each setting that was added, changed or removed, with its new value if that is short.
func sourceDifferences(before, after []api.Source) (differences []string) {
	old, current := settingsOf(before), settingsOf(after)
	for name, value := range current {
		switch {
		case old[name] == value:
		case strings.Contains(value, "\n") || len(value) > longestSetting:
			differences = append(differences, name+" changed")
		default:
			differences = append(differences, name+"="+value)
		}
	}
	for name := range old {
		if _, kept := current[name]; !kept {
			differences = append(differences, name+" removed")
		}
	}
	slices.Sort(differences)
	return differences
}

// settingsOf flattens sources into dotted names. An item of a list goes by its name, if it has one.
func settingsOf(sources []api.Source) map[string]string {
	settings := map[string]string{}
	var flatten func(path string, value any)
	flatten = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, inner := range value {
				flatten(path+"."+key, inner)
			}
		case []any:
			for i, item := range value {
				if pair, _ := item.(map[string]any); pair["name"] != nil && pair["value"] != nil {
					flatten(fmt.Sprint(path, ".", pair["name"]), pair["value"])
				} else {
					flatten(fmt.Sprintf("%s[%d]", path, i), item)
				}
			}
		default:
			settings[strings.TrimPrefix(path, ".")] = fmt.Sprint(value)
		}
	}
	for i := range sources {
		fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&sources[i]) // A source was decoded from JSON.
		if len(sources) == 1 {
			flatten("", fields)
		} else {
			flatten(fmt.Sprintf("sources[%d]", i), fields)
		}
	}
	return settings
}
