package job

import (
	"context"
	"errors"
	"fmt"

	"github.com/gitopsd/gitopsd/internal/source/manifest"
)

// Request is the first message to the process that does a job.
type Request struct {
	Job    Job
	Limits manifest.Limits
}

// Delegate has another process do the job, and puts its questions to the host. The error is that of the exchange.
func Delegate(work *Request, host Host, exchange func(message, answer any) error) (Report, error) {
	for message := any(work); ; {
		var r Report
		if err := exchange(message, &r); err != nil || r.Question == nil {
			return r, err
		}
		message = r.Question.put(host)
	}
}

// Serve is the other end of Delegate.
func Serve(work *Request, ask func(Report, any)) (last Report) {
	defer func() {
		if cause := recover(); cause != nil {
			last = Report{Error: fmt.Sprintf("the renderer failed on this input: %v", cause)}
		}
	}()
	host := remoteHost(func(q question) (a answer) {
		ask(Report{Question: &q}, &a)
		return a
	})
	output, err := work.Job.Render(context.Background(), host, work.Limits)
	if err != nil {
		return Report{Error: err.Error()}
	}
	return Report{Output: output}
}

// Report is a message from the process that does a job. Each gets an answer, until one holds no question.
type Report struct {
	Question *question
	Output   Output
	Error    string
}

// Result returns the outcome that the last report holds.
func (r Report) Result() (Output, error) { return r.Output, failure(r.Error) }

// question is one call of a Host method; the field that is set says which.
type question struct {
	Open     []string
	Chart    *ChartRef
	Mount    *mount
	Download *download
	Decrypt  *Encrypted
	Decoded  bool
}

type mount struct{ RepoURL, Revision string }

type download struct{ URL, Setting string }

type answer struct {
	Nodes   []Node
	Chart   Chart
	Dir     string
	Data    []byte
	Decoded map[Digest][]byte
	Error   string
}

func (q *question) put(host Host) answer {
	var (
		a   answer
		err error
	)
	switch {
	case q.Chart != nil:
		a.Chart, err = host.ReadChart(*q.Chart)
	case q.Mount != nil:
		a.Dir, err = host.Mount(q.Mount.RepoURL, q.Mount.Revision)
	case q.Download != nil:
		a.Data, err = host.Download(q.Download.URL, q.Download.Setting)
	case q.Decrypt != nil:
		a.Data, err = host.Decrypt(*q.Decrypt)
	case q.Decoded:
		a.Decoded = host.Decoded()
	default:
		a.Nodes, err = host.Open(q.Open...)
	}
	if err != nil {
		return answer{Error: err.Error()}
	}
	return a
}

// remoteHost is the child's end: it turns each call into a question.
type remoteHost func(question) answer

func (ask remoteHost) Open(paths ...string) ([]Node, error) {
	a := ask(question{Open: paths})
	return a.Nodes, failure(a.Error)
}

func (ask remoteHost) ReadChart(ref ChartRef) (Chart, error) {
	a := ask(question{Chart: &ref})
	return a.Chart, failure(a.Error)
}

func (ask remoteHost) Mount(repoURL, revision string) (string, error) {
	a := ask(question{Mount: &mount{repoURL, revision}})
	return a.Dir, failure(a.Error)
}

func (ask remoteHost) Download(url, setting string) ([]byte, error) {
	a := ask(question{Download: &download{url, setting}})
	return a.Data, failure(a.Error)
}

func (ask remoteHost) Decrypt(file Encrypted) ([]byte, error) {
	a := ask(question{Decrypt: &file})
	return a.Data, failure(a.Error)
}

func (ask remoteHost) Decoded() map[Digest][]byte { return ask(question{Decoded: true}).Decoded }

func failure(message string) error {
	if message == "" {
		return nil
	}
	return errors.New(message)
}
