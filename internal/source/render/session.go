package render

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/platform/metrics"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/platform/sandbox"
	"github.com/gitopsd/gitopsd/internal/source/render/files"
	"github.com/gitopsd/gitopsd/internal/source/render/job"
)

// retryStoppedAfter is how long a render that hit a limit is remembered. The machine may only have been busy.
const retryStoppedAfter = 10 * time.Minute

// session is one rendering of one source. It is the engine's job.Environment, and notes in `out` all it hands out.
type session struct {
	ctx      context.Context //nolint:containedctx // A session lives for one call.
	renderer *Renderer
	request  *Request
	options  *options
	versions []version
	position int
	// earlier is the source's last output, or nil.
	earlier *output
	// readVariables says that the cluster's API versions may have gone into the job as text.
	readVariables bool

	// source has its override files merged in, and dir is its folder.
	source api.Source
	dir    string
	own    *reading
	// readings are all that were opened, and mounts those that engines see, by folder.
	readings []*reading
	mounts   map[string]*reading
	// opened and charts hold the answers so far. A job may be run again, and must not pay twice for them.
	opened  map[string]job.Node
	charts  map[job.ChartRef]job.Chart
	budget  *files.Budget
	notes   job.Output
	secrets secrets
	out     *output
	// transient says that something went wrong which the inputs do not explain.
	transient bool
	// refusal is the last error of Decrypt, of which only the text comes back from a child process.
	refusal error
}

func newSession(
	ctx context.Context, r *Renderer, request *Request, options *options, versions []version, position int,
) *session {
	return &session{
		ctx: ctx, renderer: r, request: request, options: options, versions: versions, position: position,
		source: request.Sources[position],
		mounts: map[string]*reading{}, opened: map[string]job.Node{}, charts: map[job.ChartRef]job.Chart{},
		budget: &files.Budget{Limit: options.inputSize, Setting: keyInputSize}, out: &output{},
	}
}

func (s *session) render() *output {
	defer metrics.Render.Since(time.Now())
	rendered, err := s.run()
	for _, r := range s.readings {
		r.input.trace = r.Trace()
		s.out.inputs = append(s.out.inputs, r.input)
		s.transient = s.transient || r.Failed()
	}
	hidden := s.secrets.forms()
	if err != nil {
		// What was not read may be the cause.
		message := err.Error()
		if s.request.WithoutKeys {
			message = strings.Join(append([]string{message}, s.notes.Warnings...), "; ")
		}
		s.out.err = failure{redact.Text(job.Display(message), hidden...), errors.Join(err, s.refusal)}
		if errors.Is(err, sandbox.ErrLimit) {
			s.out.err = fmt.Errorf("%s: %w", s.subject(), err)
			s.out.expires = time.Now().Add(retryStoppedAfter)
		}
		if s.transient || s.ctx.Err() != nil || errors.Is(err, sandbox.ErrUnavailable) {
			s.out.err = transientError{s.out.err}
		}
		return s.out
	}
	// So that a new CRD does not render every chart again.
	if rendered.IgnoresAPIVersions && !s.readVariables {
		s.out.capabilities = ""
	}
	for _, warning := range slices.Concat(s.notes.Warnings, rendered.Warnings) {
		s.out.warnings = append(s.out.warnings, redact.Text(job.Display(warning), hidden...))
	}
	s.out.objects = make([]Object, len(rendered.Objects))
	parts := [][]byte{[]byte(strconv.Itoa(s.position))}
	for i, object := range rendered.Objects {
		s.out.objects[i] = Object{
			JSON: object.JSON, File: object.File, Source: s.position, Unstable: object.Unstable, Shapes: object.Shapes,
			text: object.Text,
		}
		s.out.size += int64(len(object.JSON))
		if object.Fixed == nil {
			object.Fixed = object.JSON
		}
		parts = append(parts, []byte(object.File), object.Fixed)
	}
	s.out.digest = digestOf(parts...)
	return s.out
}

// failure is an error as users are to read it.
type failure struct {
	message string
	cause   error
}

func (f failure) Error() string { return f.message }
func (f failure) Unwrap() error { return f.cause }

// subject names what is being rendered, for errors that cannot name a file.
func (s *session) subject() string {
	if s.source.Chart != "" {
		return "chart " + s.source.Chart
	}
	return "path " + path.Clean(s.source.Path)
}

func (s *session) run() (job.Output, error) {
	if s.onlyLendsFiles() {
		return job.Output{}, nil
	}
	source, engine, err := s.openSource()
	if err != nil {
		return job.Output{}, err
	}
	s.out.sourceType = engine.Type()
	work, err := engine.Prepare(s.ctx, source)
	if err != nil {
		return job.Output{}, err
	}
	rendered, err := s.runJob(work)
	if err != nil {
		return job.Output{}, err
	}
	if err := s.postRender(&rendered); err != nil {
		return job.Output{}, err
	}
	err = s.markDecrypted(&rendered)
	return rendered, err
}

func (s *session) onlyLendsFiles() bool {
	return s.source.Ref != "" && s.source.Path == "" && originOf(s.request, s.position).inGit()
}

func (s *session) openSource() (*job.Source, job.Engine, error) {
	if err := s.openFolder(); err != nil {
		return nil, nil, err
	}
	if err := s.applyOverrides(); err != nil {
		return nil, nil, err
	}
	source := &job.Source{
		Source: s.source, Environment: s, Files: s.own.View, Dir: s.dir,
		AppName: s.request.Name, Namespace: s.request.Namespace,
		Settings: s.options.engines, ForceHelm3: s.request.Helm3,
		GeneratePaths: s.request.Annotations[api.AnnotationGeneratePaths],
	}
	engine, err := s.chooseEngine(source)
	return source, engine, err
}

func (s *session) openFolder() (err error) {
	if s.own, err = s.readSource(s.position); err != nil {
		return err
	}
	s.mounts[job.Root] = s.own
	s.dir = "."
	if s.source.Chart != "" {
		return nil
	}
	if path.IsAbs(s.source.Path) {
		return fmt.Errorf("path %s is absolute; write it from the top of the repository", s.source.Path)
	}
	dir, kind, err := s.own.Stat(s.source.Path)
	s.dir = dir
	switch {
	case err != nil:
		return err
	case kind == files.File:
		return fmt.Errorf("path %s is a file, not a folder", s.source.Path)
	case kind == files.Missing:
		return fmt.Errorf("path %s does not exist in %s", s.source.Path, s.source.RepoURL)
	}
	return nil
}

// Transient implements job.Environment.
func (s *session) Transient(err error) error {
	s.transient = true
	return err
}
