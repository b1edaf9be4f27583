package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"
)

const flinkPollInterval = 250 * time.Millisecond

// A flinkRequirement is the range within which the adaptive scheduler chooses a vertex's parallelism.
type flinkRequirement struct {
	Parallelism struct {
		Lower int `json:"lowerBound"`
		Upper int `json:"upperBound"`
	} `json:"parallelism"`
}

// SetParallelism asks for n instances, and waits until they run, by default for up to 10 minutes. Flink restarts the
// job from a checkpoint to do so, and a job that has none is refused. A request that Flink has accepted stands
// even if the wait ends in an error, which then says so.
func (f *Flink) SetParallelism(ctx context.Context, operator string, n int) error {
	if n < 1 { // To Flink, -1 is as many as there can be.
		return refusal(http.StatusBadRequest, "parallelism is %d; give a whole number from 1 up", n)
	}
	all, err := f.operators(ctx)
	if err != nil {
		return err
	}
	o, err := all.find(operator)
	if err != nil {
		return err
	}
	if err := f.require(ctx, o, n); err != nil {
		return err
	}
	// Too few slots are no reason to refuse: on Kubernetes or YARN, it is the request that starts more task managers.
	if n > o.Parallelism {
		err = f.checkSlots(ctx, all.slotsWith(o, n))
	}
	if err == nil {
		err = f.awaitParallelism(ctx, o, n)
	}
	if err != nil {
		return fmt.Errorf("%q is not at parallelism %d yet, but the request stands: %w", operator, n, err)
	}
	return nil
}

// require sets one operator's upper bound. It never raises the lower one, below which Flink would stop the job.
func (f *Flink) require(ctx context.Context, o flinkOperator, n int) error {
	f.rescaling.Lock()
	defer f.rescaling.Unlock()
	path := o.job.path() + "/resource-requirements"
	requirements, err := call[map[string]flinkRequirement](ctx, f.rest, get(path))
	own, ok := requirements[o.ID]
	switch {
	case err != nil && !strings.Contains(err.Error(), "AdaptiveScheduler"):
		return err
	case !ok:
		return refusal(http.StatusConflict, "Flink cannot rescale the job %q while it runs; "+
			"that needs a streaming job, on a cluster with jobmanager.scheduler: adaptive", o.job.Name)
	case own.Parallelism.Upper == n:
		return nil
	}
	if err := f.checkCheckpoints(ctx, o.job); err != nil {
		return err
	}
	own.Parallelism.Lower, own.Parallelism.Upper = min(own.Parallelism.Lower, n), n
	requirements[o.ID] = own
	body, _ := json.Marshal(requirements) // It holds only numbers.
	return f.rest.fetch(ctx, request{method: "PUT", path: path, body: body, contentType: "application/json"},
		func(io.Reader) error { return nil })
}

// checkCheckpoints refuses a job that a restart would rob of its state. Flink itself would go ahead.
func (f *Flink) checkCheckpoints(ctx context.Context, job flinkJob) error {
	config, err := call[struct{ Interval int64 }](ctx, f.rest, get(job.path()+"/checkpoints/config"))
	if hasStatus(err, http.StatusNotFound) || config.Interval == math.MaxInt64 {
		return refusal(http.StatusConflict, "the job %q takes no checkpoints, so a rescale would lose its state; "+
			"submit it with -Dexecution.checkpointing.interval=10s or the like", job.Name)
	} else if err != nil {
		return err
	}
	stats, err := call[struct {
		Counts struct{ Completed, Restored int64 }
	}](ctx, f.rest, get(job.path()+"/checkpoints"))
	if err == nil && stats.Counts.Completed+stats.Counts.Restored == 0 {
		return refusal(http.StatusServiceUnavailable, "the job %q has completed no checkpoint yet, "+
			"so a rescale could lose its state; try again when it has", job.Name)
	}
	return err
}

// slotsWith counts the slots that all jobs take once an operator has n instances.
// The operators of a group share as many as the widest of them needs.
func (all flinkOperators) slotsWith(changed flinkOperator, n int) (slots int) {
	groups := map[[2]string]int{}
	for _, o := range all {
		if o.ID == changed.ID && o.job.ID == changed.job.ID {
			o.Parallelism = n
		}
		if group := [2]string{o.job.ID, o.SlotGroup}; o.job.State == "RUNNING" && o.Status != "FINISHED" {
			groups[group] = max(groups[group], o.Parallelism)
		}
	}
	for _, widest := range groups {
		slots += widest
	}
	return slots
}

func (f *Flink) checkSlots(ctx context.Context, needed int) error {
	cluster, err := call[struct {
		Slots int `json:"slots-total"`
	}](ctx, f.rest, get("/v1/overview"))
	if err == nil && needed > cluster.Slots {
		return fmt.Errorf("the cluster has %d slots, and its jobs would take %d; "+
			"add a task manager, or set a lower number", cluster.Slots, needed)
	}
	return err
}

func (f *Flink) awaitParallelism(ctx context.Context, o flinkOperator, n int) error {
	ctx, cancel := context.WithTimeoutCause(ctx, f.rest.slow,
		fmt.Errorf("%s has not rescaled within %s: %w", f.rest.url, f.rest.slow, context.DeadlineExceeded))
	defer cancel()
	rescaled := func(v flinkVertex) bool {
		return v.ID == o.ID && v.Parallelism == n && (v.Status == "RUNNING" || v.Status == "FINISHED")
	}
	for {
		switch job, err := call[flinkJob](ctx, f.rest, get(o.job.path())); {
		case err != nil:
			return err
		case job.ended():
			return fmt.Errorf("the job %q is %s", job.Name, job.State)
		case slices.ContainsFunc(job.Vertices, rescaled):
			return nil
		}
		if err := sleep(ctx, flinkPollInterval); err != nil {
			return err
		}
	}
}
