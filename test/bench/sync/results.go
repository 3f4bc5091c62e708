package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// The keys of the figures, each ending in its unit.
const (
	rowCreate       = "create_s"
	rowPush         = "push_ms"
	rowPushWorst    = "push_worst_ms"
	rowPushCPU      = "push_cpu_ms"
	rowPushRequests = "push_requests"
	rowFanOut       = "fanout_s"
	rowFanOutStatus = "fanout_status_s"
	rowFanOutCPU    = "fanout_cpu_s"
	rowPruneOne     = "prune_one_ms"
	rowPruneAll     = "prune_all_s"
	rowRestartCalm  = "restart_calm_s"
	rowScaleOut     = "scale_out_s"
	rowLoss         = "loss_s"
	rowLossCalm     = "loss_calm_s"
	rowHeal         = "heal_ms"
	rowMemory       = "memory_mib"
	rowPeak         = "peak_mib"
	rowRestart      = "restart_s"
	rowPushFloor    = "floor_push_ms"
	rowFanOutFloor  = "floor_fanout_s"
)

var rowReplicaMemory = []string{"memory_first_mib", "memory_second_mib", "memory_third_mib"}

// rank says where a row appears.
type rank int

const (
	headline rank = iota // In the chart too.
	detail
	floor // It measures no subject, so it has no ratio.
)

type row struct {
	key, label, unit string
	rank             rank
}

var rows = []row{
	{rowCreate, "Create all apps, until Synced", "s", headline},
	{rowPush, "Push to one app, median", "ms", headline},
	{rowPushWorst, "Push to one app, worst", "ms", detail},
	{rowPushCPU, "CPU for a push to one app", "ms", headline},
	{rowPushRequests, "API requests for a push to one app", "", detail},
	{rowPruneOne, "Push that prunes in one app", "ms", detail},
	{rowFanOut, "Push to every app", "s", headline},
	{rowFanOutStatus, "The same, until every status says so", "s", detail},
	{rowFanOutCPU, "CPU for a push to every app", "s", detail},
	{rowPruneAll, "Push that prunes in every app", "s", headline},
	{rowHeal, "Manual edit undone, median", "ms", headline},
	{rowMemory, "Memory of all processes", "MiB", headline},
	{rowReplicaMemory[0], "Memory of the first replica", "MiB", detail},
	{rowReplicaMemory[1], "Memory of the second replica", "MiB", detail},
	{rowReplicaMemory[2], "Memory of the third replica", "MiB", detail},
	{rowPeak, "Peak memory of all processes", "MiB", headline},
	{rowRestart, "Restart, until a push is applied", "s", headline},
	{rowRestartCalm, "Restart, until calm", "s", detail},
	{rowScaleOut, "Two replicas added, until calm", "s", detail},
	{rowLoss, "Replica lost, until a push is applied", "s", detail},
	{rowLossCalm, "Replica lost, until calm", "s", detail},
	{rowPushFloor, "Floor: git fetch and one write", "ms", floor},
	{rowFanOutFloor, "Floor: two writes for each app", "s", floor},
}

var titles = map[string]string{ours: "gitopsd", theirs: "Argo CD, tuned", three: "three replicas"}

// figures are one subject's measurements, by the keys of the rows.
type figures map[string]float64

// results is what -json writes and -from reads.
type results struct {
	Workload string             `json:"workload"`
	Apps     int                `json:"apps"`
	Cores    int                `json:"cores"`
	Subjects map[string]figures `json:"subjects"`
}

func readResults(path string) (results, error) {
	var r results
	data, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(data, &r); err != nil {
		return results{}, fmt.Errorf("%s: %w", path, err)
	}
	if len(r.rows()) == 0 {
		return results{}, fmt.Errorf("%s has no figures of %s: it must be a file that -json wrote", path, ours)
	}
	return r, nil
}

func (r results) write(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

// subjects are those that were measured.
func (r results) subjects() []string {
	return slices.DeleteFunc([]string{ours, three, theirs}, func(name string) bool { return r.Subjects[name] == nil })
}

// rows are those that the workload has.
func (r results) rows() []row {
	return slices.DeleteFunc(slices.Clone(rows), func(row row) bool {
		return r.Subjects[ours][row.key] == 0 && r.Subjects[three][row.key] == 0
	})
}

func (r results) heading() string { return fmt.Sprintf("%d apps on %d cores", r.Apps, r.Cores) }

func (r results) figure(subject string, row row) string {
	value, measured := r.Subjects[subject][row.key]
	if !measured {
		return ""
	}
	return strings.TrimSpace(number(value) + " " + row.unit)
}

// ratio is Argo CD's figure over gitopsd's, or "" where there is none.
func (r results) ratio(row row) string {
	their, our := r.Subjects[theirs][row.key], r.Subjects[ours][row.key]
	if row.rank == floor || their == 0 || our == 0 {
		return ""
	}
	return strconv.FormatFloat(their/our, 'f', 1, 64) + "×"
}

// number keeps about three digits, which is more than two runs agree on.
func number(value float64) string {
	decimals := 0
	if value < 1 {
		decimals = 2
	} else if value < 100 {
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

func (r results) table() string {
	var table strings.Builder
	line := func(label string, cell func(subject string) string, ratio string) {
		text := fmt.Sprintf("%-38s", label)
		for _, subject := range r.subjects() {
			text += fmt.Sprintf("%16s", cell(subject))
		}
		if ratio != "" && r.Subjects[theirs] != nil {
			text += fmt.Sprintf("%9s", ratio)
		}
		table.WriteString(text + "\n")
	}
	line(r.heading(), func(subject string) string { return titles[subject] }, "ratio")
	for _, row := range r.rows() {
		line(row.label, func(subject string) string { return r.figure(subject, row) }, r.ratio(row))
	}
	return table.String()
}
