package notify

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"
	"time"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/source/git"
)

var timeFunctions = map[string]any{
	"Now":        time.Now,
	"Parse":      func(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) },
	"Nanosecond": time.Nanosecond, "Microsecond": time.Microsecond, "Millisecond": time.Millisecond,
	"Second": time.Second, "Minute": time.Minute, "Hour": time.Hour,
	"RFC3339": time.RFC3339, "RFC3339Nano": time.RFC3339Nano, "RFC1123": time.RFC1123, "RFC1123Z": time.RFC1123Z,
	"RFC822": time.RFC822, "RFC822Z": time.RFC822Z, "RFC850": time.RFC850, "ANSIC": time.ANSIC,
	"UnixDate": time.UnixDate, "RubyDate": time.RubyDate, "Kitchen": time.Kitchen, "Layout": time.Layout,
	"Stamp": time.Stamp, "StampMilli": time.StampMilli, "StampMicro": time.StampMicro, "StampNano": time.StampNano,
}

var stringFunctions = map[string]any{
	"ReplaceAll": strings.ReplaceAll, "ToUpper": strings.ToUpper, "ToLower": strings.ToLower,
}

// scope is what an Application is seen with.
type scope struct {
	*config
	// project is nil if there is none.
	project *api.AppProject
	commit  func(repoURL, revision string) (commit git.Commit, tags []string, err error)
	file    func(repoURL, revision, name string) ([]byte, error)
	// inJSON has the texts of objects and commits escaped for use between the quotes of JSON.
	inJSON bool
}

func (s scope) escaping() scope {
	s.inJSON = true
	return s
}

func (s scope) text(text string) string {
	if s.inJSON {
		return escapeJSON(text)
	}
	return text
}

// variables returns what expressions and templates can name.
func (s scope) variables(app *api.Application) map[string]any {
	// Templates can change maps, so they get their own.
	secrets, values := map[string]any{}, map[string]any{}
	for key, value := range s.secrets {
		secrets[key] = value
	}
	for key, value := range s.context {
		values[key] = value
	}
	return map[string]any{
		"app": s.object(app), "appProject": s.object(s.project), "context": values, "secrets": secrets,
		"time": maps.Clone(timeFunctions), "strings": maps.Clone(stringFunctions),
		"sync": map[string]any{"GetInfoItem": func(_ any, name string) (string, error) { return infoItem(app, name) }},
		"repo": map[string]any{
			"QueryEscape": url.QueryEscape, "RepoURLToHTTPS": httpsURL, "FullNameByRepoURL": fullName,
			"GetCommitMetadata": func(hash string) (commitMetadata, error) { return s.commitMetadata(app, hash) },
			"GetAppDetails":     func() appDetails { return s.details(app) },
		},
	}
}

// object returns an object as its YAML shows it, less any login in a repository's URL.
func (s scope) object(value any) map[string]any {
	object := map[string]any{}
	data, err := json.Marshal(value)
	if err == nil && string(data) != "null" && kjson.Unmarshal(data, &object) == nil {
		s.prepare("", object)
	}
	return object
}

func (s scope) prepare(key string, value any) any {
	switch value := value.(type) {
	case string:
		if key == "repoURL" && strings.HasPrefix(value, "http") && strings.Contains(value, "@") {
			value = giturl.Split(value).String()
		}
		return s.text(value)
	case []any:
		for i, item := range value {
			value[i] = s.prepare(key, item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = s.prepare(key, item)
		}
	}
	return value
}

func infoItem(app *api.Application, name string) (string, error) {
	var info []api.NameValue
	if app.Operation != nil {
		info = app.Operation.Info
	} else if state := app.Status.OperationState; state != nil {
		info = state.Operation.Info
	}
	for _, item := range info {
		if item.Name == name {
			return item.Value, nil
		}
	}
	return "", fmt.Errorf("the operation has no info item %q", name)
}

func httpsURL(repoURL string) string {
	u := giturl.Split(repoURL)
	if u.Scheme == "ssh" {
		u.Port = ""
	}
	return "https://" + strings.TrimSuffix(u.Host+":"+u.Port, ":") + "/" + strings.TrimPrefix(u.Path, "/")
}

// fullName returns the OWNER/NAME of a repository.
func fullName(repoURL string) string {
	parts := strings.Split(strings.TrimSuffix(strings.Trim(giturl.Split(repoURL).Path, "/"), ".git"), "/")
	return strings.Join(parts[:min(2, len(parts))], "/")
}

// gitSource returns the first source that is a Git repository, and its commit that was last synced or else compared.
func gitSource(app *api.Application) (repoURL, revision string) {
	revisions := app.Status.Sync.AllRevisions()
	if state := app.Status.OperationState; state != nil && state.SyncResult != nil {
		revisions = state.SyncResult.AllRevisions()
	}
	for i, source := range app.Spec.AllSources() {
		if source.InGit() {
			if i < len(revisions) {
				revision = revisions[i]
			}
			return source.RepoURL, revision
		}
	}
	return "", ""
}

type commitMetadata struct {
	Message, Author string
	Date            time.Time
	Tags            []string
}

func (s scope) commitMetadata(app *api.Application, hash string) (commitMetadata, error) {
	repoURL, _ := gitSource(app)
	if repoURL == "" {
		return commitMetadata{}, errors.New("the Application has no Git source")
	}
	commit, tags, err := s.commit(repoURL, hash)
	return commitMetadata{
		Message: s.text(strings.TrimSpace(commit.Message)), Author: s.text(commit.Author.String()),
		Date: commit.Time, Tags: tags,
	}, err
}
