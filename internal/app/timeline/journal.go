package timeline

import (
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/gitopsd/gitopsd/events"
	"github.com/gitopsd/gitopsd/internal/platform/cache"
)

const (
	// An event is looked up within moments, so the journal only has to outlast a burst.
	mostEvents = 4096
	// longestChain ends the walk along causes that form a circle.
	longestChain = 8
	// longestDetail bounds what a webhook's sender can put into an Application.
	longestDetail = 200
)

// Journal remembers recent events and their causes, in bounded memory. It is safe for concurrent use.
type Journal struct {
	// byID holds an entry for each event, and selections each Application's last choice of an image.
	byID, selections *lru.Cache[string, entry]
}

type entry struct {
	Step
	cause string
	// tag is set for a choice.
	tag string
}

// NewJournal returns an empty Journal.
func NewJournal() *Journal {
	// The size is positive, so these cannot fail.
	byID := cache.New[string, entry](mostEvents)
	selections := cache.New[string, entry](mostEvents)
	return &Journal{byID: byID, selections: selections}
}

func (j *Journal) note(meta events.Meta, stage Stage, detail string) entry {
	detail = strings.ToValidUTF8(detail[:min(len(detail), longestDetail)], "")
	e := entry{Step: Step{Stage: stage, Time: meta.Time, Detail: detail}, cause: meta.Cause}
	j.byID.Add(meta.ID, e)
	return e
}

// ImagePushed notes a new tag.
func (j *Journal) ImagePushed(e *events.ImagePushed) {
	j.note(e.Meta, Tag, strings.TrimSuffix(e.Image+":"+e.Tag, ":")+", by "+e.Via)
}

// ImageSelected notes the choice of a tag.
func (j *Journal) ImageSelected(e *events.ImageSelected) {
	choice := j.note(e.Meta, Select, e.Image+" "+strings.TrimPrefix(e.OldTag+" → "+e.NewTag, " → "))
	choice.tag = e.NewTag
	j.selections.Add(e.App, choice)
}

// GitPushed notes a webhook, a poll or a write-back.
func (j *Journal) GitPushed(e *events.GitPushed) {
	switch e.Via {
	case "poll", "wait":
		j.note(e.Meta, Poll, e.Repository)
	case "write-back":
		j.note(e.Meta, Commit, "written back to "+e.Repository)
	default:
		j.note(e.Meta, Webhook, "from "+e.Via)
	}
}

// RevisionChanged notes a fetch. Whoever acts on the event passes it on first: the bus has no order, and would race with Trace.
func (j *Journal) RevisionChanged(e *events.RevisionChanged) { j.note(e.Meta, Fetch, e.Repository) }

// Trace returns, oldest first, the steps that led to an Application's operation:
// those behind the event with this ID, and those behind the Application's last
// choice of an image, if the operation deploys that tag. A choice is traced once.
func (j *Journal) Trace(app, cause string, deploys func(tag string) bool) []Step {
	steps := j.chain(cause)
	// One commit carries the choices of many Applications, and names only one of them as its cause.
	if at := slices.IndexFunc(steps, func(s Step) bool { return s.Stage == Select }); at >= 0 {
		if steps = steps[at+1:]; len(steps) == 1 {
			// The store knows its own commit with no fetch.
			steps[0].Stage, steps[0].Detail = Commit, "written back to "+steps[0].Detail
		}
	}
	if choice, found := j.selections.Get(app); found && deploys(choice.tag) {
		j.selections.Remove(app)
		return slices.Concat(j.chain(choice.cause), []Step{choice.Step}, steps)
	}
	return steps
}

func (j *Journal) chain(id string) []Step {
	var steps []Step
	for len(steps) < longestChain {
		e, found := j.byID.Get(id)
		if !found {
			break
		}
		steps = append(steps, e.Step)
		id = e.cause
	}
	slices.Reverse(steps)
	return steps
}
