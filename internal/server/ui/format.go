package ui

import (
	"cmp"
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/platform/humanize"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
)

// functions are what templates may call.
func (u *ui) functions() template.FuncMap {
	return template.FuncMap{
		"root":     u.root,
		"asset":    func(name string) string { return u.root() + u.assets.path(name) },
		"appURL":   func(app *api.Application) string { return u.root() + appPath(app.Namespace, app.Name) },
		"sections": func() []section { return sections },

		"icon": icon, "kindIcon": kindIcon, "when": when,
		"state": stateOf, "flags": flagsOf, "linkTo": linkTo, "repo": repoLink, "cluster": clusterLabel,
		"count": humanize.Count, "revisions": func(all []string) string { return humanize.Revisions(all...) },
		"sentence": sentence, "duration": duration, "initiator": api.Initiator.Name, "join": strings.Join, "redact": redact.Text,
		"origin": origin, "connection": connection,

		"ordinal": func(index int) int { return index + 1 },
		"percent": func(value float64) string { return fmt.Sprintf("%.2f%%", value) },
		"list":    func(texts ...string) []string { return texts },
		"empty":   func(icon, title, text string) any { return struct{ Icon, Title, Text string }{icon, title, text} },
	}
}

// section is an entry of the navigation. Key follows g in its shortcut.
type section struct {
	Label, Path, Icon, Key string
}

var sections = []section{
	{"Applications", "/applications", "apps", "a"},
	{"ApplicationSets", setsPath, "copies", "s"},
	{"Releases", releasesPath, "tag", "l"},
	{"Projects", projectsPath, "folder", "p"},
	{"Clusters", clustersPath, "server", "c"},
	{"Repositories", repositoriesPath, "branch", "r"},
	{"Webhooks", webhooksPath, "bolt", "w"},
}

// icon and when are the only HTML that is made outside a template.
func icon(name string) template.HTML {
	name = template.HTMLEscapeString(name)
	return template.HTML(`<svg class="icon ` + name + `" aria-hidden="true"><use href="#i-` + name + `"/></svg>`)
}

func when(t time.Time) template.HTML {
	if t.IsZero() {
		return ""
	}
	return template.HTML(t.UTC().Format(`<time datetime="2006-01-02T15:04:05Z">2 Jan 15:04 UTC</time>`))
}

func kindIcon(kind string) template.HTML { return icon(cmp.Or(kindIcons[kind], "hexagon")) }

// sentence gives a message a capital letter, unless its first word is a name, as in "spec.source" or "web:".
func sentence(text string) string {
	word, _, _ := strings.Cut(text, " ")
	if text == "" || strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLower(r) }) {
		return text
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
}

// clusterLabel shortens a destination's name or URL.
func clusterLabel(cluster string) string {
	if cluster == api.InClusterServer {
		return "in-cluster"
	}
	return strings.TrimPrefix(redact.Text(cluster), "https://")
}

// origin says which part of its first source an Application deploys.
func origin(app *api.Application) string {
	sources := app.Spec.AllSources()
	if len(sources) == 0 {
		return "no source"
	}
	first := sources[0]
	text := cmp.Or(first.Chart, first.Path, first.Ref, ".") + " @ " + cmp.Or(first.TargetRevision, "HEAD")
	if len(sources) > 1 {
		text += " and " + humanize.Count(len(sources)-1, "more source")
	}
	return text
}
