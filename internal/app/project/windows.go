package project

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/robfig/cron/v3"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/platform/cache"
	"github.com/gitopsd/gitopsd/internal/platform/glob"
)

// WindowVerdict says which syncs the sync windows allow at one moment.
type WindowVerdict struct {
	Automatic, Manual bool
	// Reason names the window that holds syncs back, or is "". It has no time in
	// it, so it can stand in a status without causing writes.
	Reason string
	// Changes is the next moment at which the verdict may change; zero if never.
	Changes time.Time

	// overrun says that every window that holds syncs has syncOverrun.
	overrun bool
}

// Windows judges the sync windows that name the app. An open deny window holds
// syncs, and so do allow windows while all are closed. If one of them is
// malformed, the error comes with a verdict that holds every sync.
func Windows(p *api.AppProject, app *api.Application, cluster Cluster, now time.Time) (WindowVerdict, error) {
	var openDenies, closedAllows []api.SyncWindow
	var allowed bool
	var changes time.Time
	for i, window := range p.Spec.SyncWindows {
		applies, err := names(window, app, cluster)
		if err == nil && !applies {
			continue
		}
		times, timesErr := parseWindow(window)
		if err := cmp.Or(err, timesErr); err != nil {
			err = fmt.Errorf("spec.syncWindows[%d] of project %q holds all syncs until it is corrected: %w", i, p.Name, err)
			return WindowVerdict{Reason: err.Error()}, err
		}
		open, until := times.at(now)
		if !until.IsZero() && (changes.IsZero() || until.Before(changes)) {
			changes = until
		}
		switch {
		case window.Kind == "allow" && open:
			allowed = true
		case window.Kind == "allow":
			closedAllows = append(closedAllows, window)
		case open:
			openDenies = append(openDenies, window)
		}
	}
	if allowed {
		closedAllows = nil
	}
	var verdict WindowVerdict
	switch {
	case len(openDenies) > 0:
		verdict = held(fmt.Sprintf("project %q denies syncs during the sync window", p.Name), openDenies, changes)
	case len(closedAllows) > 0:
		verdict = held(fmt.Sprintf("project %q allows syncs only during the sync window", p.Name), closedAllows, changes)
	default:
		return WindowVerdict{Automatic: true, Manual: true, Changes: changes}, nil
	}
	strict := func(window api.SyncWindow) bool { return !window.SyncOverrun }
	verdict.overrun = !slices.ContainsFunc(slices.Concat(openDenies, closedAllows), strict)
	return verdict, nil
}

// Allows reports whether an automatic or a manual sync may run.
func (v WindowVerdict) Allows(automatic bool) bool { return v.Automatic || v.Manual && !automatic }

// Overruns reports whether a sync may go on during a hold: it was allowed when it began,
// and every window that holds syncs now has syncOverrun.
func Overruns(p *api.AppProject, app *api.Application, cluster Cluster, sync *api.OperationState, now time.Time) bool {
	// The verdict on a malformed window allows nothing.
	atStart, _ := Windows(p, app, cluster, sync.StartedAt.Time)
	current, _ := Windows(p, app, cluster, now)
	return current.overrun && atStart.Allows(sync.Operation.Automatic())
}

func held(reason string, windows []api.SyncWindow, changes time.Time) WindowVerdict {
	manual := true
	described := make([]string, len(windows))
	for i, window := range windows {
		manual = manual && window.ManualSync
		described[i] = fmt.Sprintf("%q (%s) for %s", window.Schedule, cmp.Or(window.TimeZone, "UTC"), window.Duration)
		if window.Description != "" {
			described[i] += " (" + window.Description + ")"
		}
	}
	reason += " " + strings.Join(described, " and ") + " of spec.syncWindows"
	if manual {
		reason += "; a manual sync is allowed"
	}
	return WindowVerdict{Manual: manual, Reason: reason, Changes: changes}
}

// names reports whether the window applies to the app.
func names(window api.SyncWindow, app *api.Application, cluster Cluster) (bool, error) {
	for _, pattern := range slices.Concat(window.Applications, window.Namespaces, window.Clusters) {
		if err := glob.Check(pattern); err != nil {
			return false, err
		}
	}
	some, every := false, true
	consider := func(patterns []string, texts ...string) {
		if len(patterns) > 0 {
			matched := slices.ContainsFunc(texts, func(text string) bool { return glob.MatchAny(patterns, text) })
			some, every = some || matched, every && matched
		}
	}
	consider(window.Applications, app.Name)
	consider(window.Namespaces, app.Spec.Destination.Namespace)
	consider(window.Clusters, cluster.Server, cluster.Name)
	return some && (every || !window.AndOperator), nil
}

// WindowAt reports whether one window is open, and when that may change next.
func WindowAt(window api.SyncWindow, now time.Time) (open bool, changes time.Time, err error) {
	times, err := parseWindow(window)
	if err == nil {
		open, changes = times.at(now)
	}
	return open, changes, err
}

// recurrence is the times at which a window is open.
type recurrence struct {
	starts   cron.Schedule
	zone     *time.Location
	duration time.Duration
}

var (
	cronParser = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)
	// recurrences spares each reconciliation from loading a time zone.
	recurrences = cache.New[[3]string, recurrence](1024)
)

func parseWindow(window api.SyncWindow) (recurrence, error) {
	if window.Kind != "allow" && window.Kind != "deny" {
		return recurrence{}, fmt.Errorf("kind %q is neither allow nor deny", window.Kind)
	}
	key := [3]string{window.Schedule, window.Duration, window.TimeZone}
	if known, found := recurrences.Get(key); found {
		return known, nil
	}
	// The space keeps the parser from panicking on a TZ= prefix with nothing after it.
	starts, err := cronParser.Parse(window.Schedule + " ")
	if err != nil {
		return recurrence{}, fmt.Errorf("schedule %q: %w", window.Schedule, err)
	}
	duration, err := time.ParseDuration(window.Duration)
	if err != nil || duration <= 0 {
		return recurrence{}, fmt.Errorf("duration %q is not a length such as 30m or 8h", window.Duration)
	}
	zone, err := time.LoadLocation(window.TimeZone)
	if err != nil {
		return recurrence{}, fmt.Errorf("timeZone %q is not a zone such as Europe/Paris", window.TimeZone)
	}
	parsed := recurrence{starts, zone, duration}
	recurrences.Add(key, parsed)
	return parsed, nil
}

// at reports whether the window is open, and until when that is sure to last.
func (r recurrence) at(now time.Time) (open bool, until time.Time) {
	now = now.In(r.zone)
	start := r.starts.Next(now.Add(-r.duration))
	if start.IsZero() || start.After(now) {
		return false, start
	}
	// Openings may overlap, and the latest one ends last. Schedules only run
	// forwards, so find it by bisection.
	for limit := now; limit.Sub(start) >= time.Second; {
		middle := start.Add(limit.Sub(start) / 2)
		if next := r.starts.Next(middle); next.IsZero() || next.After(now) {
			limit = middle
		} else {
			start = next
		}
	}
	return true, start.Add(r.duration)
}
