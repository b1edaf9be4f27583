package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/base/suggest"
)

// Flink is the Adapter for a cluster of Apache Flink, through its REST API. It is safe for concurrent use.
//
// An operator is a vertex of a job that has not ended: a chain of Flink's operators, which share their instances. It
// goes by the chain's name, by that of its first operator or by its ID, each also as JOB/NAME with the job's name or
// ID.
type Flink struct {
	rest *Client
	// rescaling is held from reading a job's requirements to writing them, since Flink takes only all of them at once.
	rescaling sync.Mutex

	refreshing sync.Mutex
	refreshed  time.Time
}

// NewFlink returns the adapter for the cluster at the URL of its web interface. It does not connect.
func NewFlink(o Options) (*Flink, error) {
	rest, err := New(o)
	if err != nil {
		return nil, err
	}
	return &Flink{rest: rest}, nil
}

type flinkJob struct {
	ID       string        `json:"jid"`
	Name     string        `json:"name"`
	State    string        `json:"state"`
	Vertices []flinkVertex `json:"vertices"`
}

func (j flinkJob) path() string { return "/v1/jobs/" + url.PathEscape(j.ID) }

func (j flinkJob) ended() bool {
	return slices.Contains([]string{"FINISHED", "CANCELED", "FAILED", "SUSPENDED"}, j.State)
}

type flinkVertex struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Status      string `json:"status"`
	Parallelism int    `json:"parallelism"`
	SlotGroup   string `json:"slotSharingGroupId"`
}

type flinkOperator struct {
	flinkVertex
	job flinkJob
}

// names returns all that the operator goes by, the plainest first. The last is never another's.
func (o flinkOperator) names() (names []string) {
	first, _, _ := strings.Cut(o.Name, " -> ")
	given := strings.TrimPrefix(strings.TrimPrefix(first, "Source: "), "Sink: ") // Flink adds these.
	for _, own := range [][]string{{given, first, o.Name}, {o.ID}} {
		for _, job := range []string{"", o.job.Name + "/", o.job.ID + "/"} {
			for _, name := range own {
				names = append(names, job+name)
			}
		}
	}
	return slices.Compact(names)
}

// flinkOperators are all of a cluster's.
type flinkOperators []flinkOperator

func (f *Flink) operators(ctx context.Context) (all flinkOperators, _ error) {
	overview, err := call[struct{ Jobs *[]flinkJob }](ctx, f.rest, get("/v1/jobs/overview"))
	if err != nil {
		return nil, err
	}
	if overview.Jobs == nil {
		return nil, fmt.Errorf("%s gave an answer that is not Flink's", f.rest.url)
	}
	for _, listed := range slices.DeleteFunc(*overview.Jobs, flinkJob.ended) {
		job, err := call[flinkJob](ctx, f.rest, get(listed.path()))
		if err != nil && !hasStatus(err, http.StatusNotFound) { // It may have gone meanwhile.
			return nil, err
		}
		for _, vertex := range job.Vertices {
			all = append(all, flinkOperator{vertex, job})
		}
	}
	return all, nil
}

// uniqueNames returns, for each operator, the plainest name that is its alone.
func (all flinkOperators) uniqueNames() []string {
	uses := map[string]int{}
	for _, o := range all {
		for _, name := range o.names() {
			uses[name]++
		}
	}
	unique := make([]string, len(all))
	for i, o := range all {
		for _, unique[i] = range o.names() {
			if uses[unique[i]] == 1 {
				break
			}
		}
	}
	return unique
}

// find returns the one operator of that name, if its job is running. Otherwise Flink would report instances that the
// job only asks for.
func (all flinkOperators) find(name string) (found flinkOperator, _ error) {
	known := all.uniqueNames()
	var namesakes []string
	hint := suggest.Hint(name, known)
	for i, o := range all {
		if slices.Contains(o.names(), name) {
			found, namesakes = o, append(namesakes, known[i])
		} else if strings.Contains(o.Name, " -> "+name) {
			hint = fmt.Sprintf("; it shares its instances in the chain %q, so name %q", o.Name, known[i])
		}
	}
	switch {
	case len(all) == 0:
		return found, refusal(http.StatusNotFound, "Flink runs no job, and so no operator %q", name)
	case len(namesakes) == 0:
		return found, refusal(http.StatusNotFound, "Flink has no operator %q%s", name, hint)
	case len(namesakes) > 1:
		return found, refusal(http.StatusBadRequest, "Flink has several operators %q; choose from %s",
			name, suggest.List(namesakes))
	case found.job.State != "RUNNING":
		return found, refusal(http.StatusServiceUnavailable, "the job %q is %s; try again when it is RUNNING",
			found.job.Name, found.job.State)
	}
	return found, nil
}

func (f *Flink) find(ctx context.Context, name string) (flinkOperator, error) {
	all, err := f.operators(ctx)
	if err != nil {
		return flinkOperator{}, err
	}
	return all.find(name)
}

// OperatorNames lists the operators of all jobs that have not ended.
func (f *Flink) OperatorNames(ctx context.Context) ([]string, error) {
	all, err := f.operators(ctx)
	return all.uniqueNames(), err
}

// Parallelism returns the number of instances that run, which with too few slots is less than was set.
func (f *Flink) Parallelism(ctx context.Context, operator string) (int, error) {
	o, err := f.find(ctx, operator)
	if err != nil {
		return 0, err
	}
	return o.Parallelism, nil
}

func refusal(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func hasStatus(err error, status int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == status
}

var javaException = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^[\w.$]+Exception: (.*)`) })

// flinkReason takes the message from the "errors" of Flink's answer, without the stack trace.
// It is "" for anything else.
func flinkReason(errorList json.RawMessage) string {
	var texts []string
	if json.Unmarshal(errorList, &texts) != nil || len(texts) == 0 {
		return ""
	}
	text := strings.Join(texts, "\n")
	if match := javaException().FindStringSubmatch(text); match != nil {
		return "Flink says: " + match[1]
	}
	// Flink names the path that it does not know, and only the four routes of adapter.go start like this.
	if strings.Contains(text, " /v1/get") || strings.Contains(text, " /v1/set") {
		return `the engine answers as Flink does; give it engine = "flink" in a table for --adapters`
	}
	return ""
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
