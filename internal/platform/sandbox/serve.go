package sandbox

import (
	"encoding/gob"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
	"time"
)

const (
	exitOutOfMemory = 97
	// parentVariable names the parent, which may be gone by the time that the child could ask the kernel.
	parentVariable = "GITOPSD_PARENT"
	watchInterval  = 20 * time.Millisecond
	// trimAfter is how long a child rests before it gives its free memory back.
	trimAfter = 3 * time.Second
	// Most of a small job's heap is the program's own tables, which each collection reads again.
	// So it may grow further between collections than a large one.
	smallJob                         = 64 << 20
	smallJobPercent, largeJobPercent = 300, 100
)

// served holds the arguments for which the program has called ServeIfChild.
var served sync.Map

// ServeIfChild must be called first in main and TestMain. In a process that a Pool started with
// this argument, it does the parent's jobs, one at a time, and ends the process when the parent is gone.
// While it works, do may ask the parent. Its result is the job's last message.
func ServeIfChild[Job, Result any](argument string, do func(job *Job, ask func(question Result, answer any)) Result) {
	// An argument marks a child, since children get no environment.
	if served.Store(argument, nil); len(os.Args) != 2 || os.Args[1] != argument {
		return
	}
	// A job is sequential, and spare threads would only spin.
	runtime.GOMAXPROCS(1)
	runtime.MemProfileRate = 0 // Nobody can ask a child for a profile.
	in, out := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	os.Stdout = os.Stderr // A library that prints must not write into the protocol.
	exitIfGone := func(err error) {
		if err != nil {
			os.Exit(0)
		}
	}
	ask := func(question Result, answer any) {
		exitIfGone(out.Encode(question))
		exitIfGone(in.Decode(answer))
	}
	parent, _ := strconv.Atoi(os.Getenv(parentVariable)) // Without it, the first long job finds itself orphaned.
	os.Clearenv()
	trim := time.AfterFunc(trimAfter, debug.FreeOSMemory)
	for {
		var memory int64
		var job Job
		exitIfGone(in.Decode(&memory))
		trim.Stop()
		exitIfGone(out.Encode(true)) // The parent starts its clock now.
		exitIfGone(in.Decode(&job))
		stop := watch(parent, memory)
		result := do(&job, ask)
		stop()
		exitIfGone(out.Encode(result))
		exitIfGone(out.Encode(liveHeap() > smallJob))
		trim.Reset(trimAfter)
	}
}

func liveHeap() uint64 {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	return live[0].Value.Uint64()
}

// watch ends the process if it outgrows the cap, or is orphaned while too busy to see its pipe close.
func watch(parent int, memory int64) (stop func()) {
	// The collector works harder near the cap, so that garbage does not count against a job.
	debug.SetMemoryLimit(memory / 10 * 9)
	debug.SetGCPercent(smallJobPercent)
	done := make(chan struct{})
	first := time.AfterFunc(watchInterval, func() {
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		for ticks := time.Tick(watchInterval); os.Getppid() == parent; {
			metrics.Read(samples)
			held := samples[0].Value.Uint64() - samples[1].Value.Uint64()
			if float64(held) > float64(memory) {
				os.Exit(exitOutOfMemory)
			}
			if held > smallJob {
				debug.SetGCPercent(largeJobPercent)
			}
			select {
			case <-done:
				return
			case <-ticks:
			}
		}
		os.Exit(0)
	})
	return func() {
		first.Stop()
		close(done)
	}
}
