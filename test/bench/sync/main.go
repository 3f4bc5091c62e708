// Command sync measures gitopsd on a monorepo of many apps, on real servers. If
// Argo CD's programs are at hand, it gives a tuned Argo CD the same work on a
// control plane of its own, and prints the ratios.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/gitopsd/gitopsd/test/argocd"
)

// The subjects' names in the results.
const (
	ours   = "gitopsd"
	theirs = "argocd"
	three  = "gitopsd-3"
)

type options struct {
	workload          string
	apps, pushes      int
	fetch, alone      bool
	json, chart, from string
	timeout           time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.workload, "workload", "large",
		"large: 90 apps of 38 objects, far away; small: 200 apps of 5 objects; scale: 10,000 small apps "+
			"on one and on three replicas; flux: 1,000 Kustomize apps of 4 objects, created at once")
	flag.IntVar(&o.apps, "apps", 0, "number of Applications (default: that of the workload)")
	flag.IntVar(&o.pushes, "pushes", 9, "number of pushes that change one app")
	flag.BoolVar(&o.fetch, "argocd", false, "measure Argo CD too, fetching from conda-forge what PATH lacks")
	flag.BoolVar(&o.alone, "alone", false, "measure only gitopsd, even if Argo CD is on PATH")
	flag.StringVar(&o.json, "json", "", "write the results to this `file`")
	flag.StringVar(&o.chart, "chart", "", "write an SVG chart to this `file`")
	flag.StringVar(&o.from, "from", "", "measure nothing, and take the results from this JSON `file`")
	flag.DurationVar(&o.timeout, "timeout", time.Hour, "the longest that one subject may take")
	flag.Parse()
	log.SetFlags(0)
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o options) error {
	var all results
	var err error
	if o.from != "" {
		all, err = readResults(o.from)
	} else {
		all, err = measureAll(o)
	}
	// What was measured before a failure took long, so it is still reported.
	if len(all.rows()) == 0 {
		return err
	}
	fmt.Print(all.table())
	if o.json != "" {
		err = errors.Join(err, all.write(o.json))
	}
	if o.chart != "" {
		err = errors.Join(err, os.WriteFile(o.chart, []byte(all.chart()), 0o644))
	}
	return err
}

func measureAll(o options) (results, error) {
	work, known := workloads[o.workload]
	if o.apps == 0 {
		o.apps = work.apps
	}
	switch {
	case !known:
		return results{}, fmt.Errorf("the workload is large, small, scale or flux, not %q", o.workload)
	case o.apps < 1 || o.pushes < 1:
		return results{}, errors.New("there must be at least one app and one push")
	case o.fetch && (o.alone || work.alone):
		return results{}, errors.New("-argocd goes neither with -alone nor with the workload scale")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	names := []string{ours}
	if o.fetch || !o.alone && !work.alone && argocd.OnPath() {
		if err := argocd.Prepare(ctx); err != nil {
			return results{}, fmt.Errorf("preparing Argo CD, which -alone leaves out: %w", err)
		}
		names = append(names, theirs)
	}
	all := results{Workload: o.workload, Apps: o.apps, Cores: runtime.NumCPU(), Subjects: map[string]figures{}}
	for _, name := range names {
		if err := measure(ctx, name, work, o, all.Subjects); err != nil {
			return all, fmt.Errorf("%s: %w", name, err)
		}
	}
	return all, nil
}
