package sandbox

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"
)

// longestStart bounds the wait for a child to take a job.
const longestStart = time.Minute

// child is the parent's handle on one process.
type child struct {
	cmd    *exec.Cmd
	in     *gob.Decoder
	out    *gob.Encoder
	stderr lastWords
	// traffic counts the bytes of the current job, in both directions.
	traffic counter
	// large says that the heap was large at the end of the last job. What a job leaves in a cache must not count against the next.
	large bool
	// retire ends the child if it stays idle.
	retire *time.Timer
}

func startChild(argument string) (*child, error) {
	// Or the child would run main, or a package's tests, and start children of its own.
	if _, ok := served.Load(argument); !ok {
		return nil, fmt.Errorf("the program did not call ServeIfChild for %s", argument)
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	//nolint:gosec,noctx // This same program, which outlives any one request.
	c := &child{cmd: exec.Command(program, argument)}
	c.cmd.Env = []string{parentVariable + "=" + strconv.Itoa(os.Getpid())}
	c.cmd.Stderr = &c.stderr
	stdin, err := c.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.in = gob.NewDecoder(io.TeeReader(stdout, &c.traffic))
	c.out = gob.NewEncoder(io.MultiWriter(stdin, &c.traffic))
	return c, c.cmd.Start()
}

func (c *child) kill() { _ = c.cmd.Process.Kill() } // It may have ended by itself.

// end kills the process and waits for it.
func (c *child) end() {
	c.kill()
	_ = c.cmd.Wait() // The exit code is in ProcessState.
}

// converse runs one job. The deadline's clock runs only during an exchange, so that
// neither the child's start nor a slow download in the parent is blamed on the input.
func (c *child) converse(limits Limits, talk func(Exchange) error, abort context.CancelCauseFunc) error {
	c.traffic = 0
	exchange := func(message, answer any, within time.Duration, late func()) error {
		defer time.AfterFunc(within, late).Stop()
		if err := c.out.Encode(message); err != nil {
			return err
		}
		return c.in.Decode(answer)
	}
	if err := exchange(limits.Memory, new(bool), longestStart, c.kill); err != nil {
		return err
	}
	left := limits.Time
	err := talk(func(message, answer any) error {
		defer func(started time.Time) { left -= time.Since(started) }(time.Now())
		return exchange(message, answer, left, func() {
			abort(fmt.Errorf("%w: %s took longer than %s (%s)", ErrLimit, limits.Activity, limits.Time, limits.TimeSetting))
		})
	})
	if err != nil {
		return err
	}
	defer time.AfterFunc(longestStart, c.kill).Stop()
	return c.in.Decode(&c.large)
}

// causeOfDeath explains why a child that has ended stopped answering.
func (c *child) causeOfDeath(limits Limits) error {
	words := c.stderr.fatalError()
	switch {
	case c.cmd.ProcessState.ExitCode() == exitOutOfMemory, bytes.Contains(words, []byte("out of memory")):
		return fmt.Errorf("%w: %s needed more than %d bytes of memory (%s)",
			ErrLimit, limits.Activity, limits.Memory, limits.MemorySetting)
	case words != nil:
		return fmt.Errorf("%w: %s crashed: %s", ErrLimit, limits.Activity, words)
	}
	return fmt.Errorf("%w: it ended: %s", ErrUnavailable, c.cmd.ProcessState)
}

type counter int

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

// lastWords keeps the line with which the Go runtime gave up. All else that a child
// prints is dropped: deprecation notices, and traces that may quote a Secret.
type lastWords struct {
	mu   sync.Mutex
	line []byte
	// open says that the line has not ended yet; the runtime writes it in pieces.
	open bool
}

func (w *lastWords) Write(text []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	rest := text
	if _, after, found := bytes.Cut(text, []byte("fatal error: ")); found {
		w.line = []byte{}
		w.open = true
		rest = after
	}
	if w.open {
		piece, _, ended := bytes.Cut(rest, []byte("\n"))
		w.line = append(w.line, piece...)
		w.open = !ended && len(w.line) < 200
	}
	return len(text), nil
}

func (w *lastWords) fatalError() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.line
}
