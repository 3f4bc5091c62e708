package ui

import (
	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/server/deliveries"
	"github.com/gitopsd/gitopsd/internal/server/service/appindex"
)

// state is how a status looks. Its words and its icon's shape each tell it without the colour of its tone.
type state struct {
	Label, Icon, Tone string
}

var (
	unknown = state{"Unknown", "unknown", "plain"}
	waiting = state{"Waiting", "clock", "plain"}
)

// states is keyed by typed codes, so equal words of different kinds stay apart.
var states = map[any]state{
	api.Synced:    {"Synced", "check", "good"},
	api.OutOfSync: {"Out of sync", "drift", "warn"},

	api.Healthy:     {"Healthy", "heart", "good"},
	api.Progressing: {"Progressing", "spinner", "busy"},
	api.Degraded:    {"Degraded", "alert", "bad"},
	api.Missing:     {"Missing", "missing", "warn"},
	api.Suspended:   {"Suspended", "pause", "held"},

	api.PhaseRunning:     {"Running", "spinner", "busy"},
	api.PhaseTerminating: {"Terminating", "stop", "warn"},
	api.PhaseSucceeded:   {"Succeeded", "check", "good"},
	api.PhaseFailed:      {"Failed", "cross", "bad"},
	api.PhaseError:       {"Error", "cross", "bad"},

	api.ResultSynced:       {"Applied", "check", "good"},
	api.ResultSyncFailed:   {"Failed", "cross", "bad"},
	api.ResultPruned:       {"Pruned", "trash", "good"},
	api.ResultPruneSkipped: {"Not pruned", "pause", "warn"},

	api.RolloutWaiting:     waiting,
	api.RolloutPending:     {"Pending", "play", "busy"},
	api.RolloutProgressing: {"Progressing", "spinner", "busy"},
	api.RolloutHealthy:     {"Rolled out", "check", "good"},

	appindex.AwaitsApproval:     {"Waiting for approval", "shield", "held"},
	appindex.AwaitsConfirmation: {"Deletions held", "trash", "held"},
	appindex.Failing:            {"Failing", "cross", "bad"},
	appindex.Degraded:           {"Degraded", "alert", "bad"},

	deliveries.Matched:      {"Matched", "check", "good"},
	deliveries.Unmatched:    {"No match", "missing", "warn"},
	deliveries.Acknowledged: {"Acknowledged", "info", "plain"},
	deliveries.Refused:      {"Refused", "cross", "bad"},
}

func stateOf(code any) state {
	if known, found := states[code]; found {
		return known
	}
	return unknown
}

// flagsOf lists what is going on with an Application, besides its sync and health.
func flagsOf(app *api.Application) (flags []state) {
	if app.DeletionTimestamp != nil {
		flags = append(flags, state{"Deleting", "trash", "bad"})
	}
	if app.Syncing() {
		flags = append(flags, state{"Syncing", "spinner", "busy"})
	}
	if paused(app) {
		flags = append(flags, state{"Paused", "pause", "held"})
	}
	if pinned(app) {
		flags = append(flags, state{"Pinned", "pin", "held"})
	}
	return flags
}

func paused(app *api.Application) bool {
	_, found := app.Annotations[api.AnnotationPaused]
	return found
}

func pinned(app *api.Application) bool {
	_, found := app.Annotations[api.AnnotationPinned]
	return found
}

var kindIcons = map[string]string{
	"Deployment": "layers", "StatefulSet": "layers", "DaemonSet": "layers", "Rollout": "layers", "ReplicaSet": "copies",
	"Pod": "cube",
	"Job": "play", "CronJob": "clock", "Service": "network", "Endpoints": "network", "EndpointSlice": "network",
	"Ingress": "globe", "Gateway": "globe", "HTTPRoute": "globe", "ConfigMap": "file", "Secret": "lock",
	"PersistentVolumeClaim": "disk", "PersistentVolume": "disk", "Namespace": "folder", "Application": "apps",
	"ApplicationSet": "copies",
	"ServiceAccount": "shield", "Role": "shield", "RoleBinding": "shield", "ClusterRole": "shield",
	"ClusterRoleBinding": "shield",
}
