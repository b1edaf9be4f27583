package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/autoscale"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
)

const scaleEvery = time.Second

func (l *Live) autoscaled() bool {
	return slices.ContainsFunc(l.Spec.Actors, func(a *pipeline.Actor) bool { return a.Auto })
}

func maxInstances(a *pipeline.Actor) int {
	return cmp.Or(a.MaxParallelism, min(max(runtime.GOMAXPROCS(0), a.MinParallelism), pipeline.MaxParallelism))
}

// autoscale follows the load of the actors with parallelism = "auto", until ctx ends.
func (l *Live) autoscale(ctx context.Context) {
	tick := time.NewTicker(scaleEvery)
	defer tick.Stop()
	scalers := make([]*autoscale.Scaler, len(l.Spec.Actors))
	last := l.read()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		now := l.read()
		for i, node := range l.Spec.Actors {
			if !node.Auto || now.paused || l.Actor(i).Rescaled {
				scalers[i] = nil
				continue
			}
			if scalers[i] == nil {
				scalers[i] = &autoscale.Scaler{
					Min: node.MinParallelism, Max: maxInstances(node), Target: node.LatencyTarget,
				}
			}
			period := now.since(last, i)
			n, why := scalers[i].Decide(period)
			if n == period.Instances {
				continue
			}
			// The other errors say that the pipeline has stopped, or that a user has come first.
			if _, err := l.Rescale(ctx, i, n, false); err == nil {
				l.logOf(i).Info(fmt.Sprintf("parallelism is now %d, as %s", n, why))
			} else if errors.As(err, new(*SteerError)) {
				l.logOf(i).Warn(fmt.Sprintf("parallelism stays at %d, though %s", period.Instances, why), "error", err)
			}
		}
		last = now
	}
}

// A reading has the counts of the actors at one moment.
type reading struct {
	at      time.Duration
	paused  bool
	stats   []engine.NodeStats
	latency []engine.Latency
}

func (l *Live) read() reading {
	status := l.Status()
	return reading{status.Elapsed, status.Paused, status.Actors, l.Latencies().Actors}
}

func (r reading) since(last reading, actor int) autoscale.Period {
	now, then := r.stats[actor], last.stats[actor]
	p := autoscale.Period{
		Length: r.at - last.at, Instances: now.Parallelism,
		Records: now.In - then.In, Busy: now.Busy - then.Busy, Occupied: now.Occupied - then.Occupied,
	}
	for i, other := range r.stats {
		if i != actor {
			p.Others += other.Occupied - last.stats[i].Occupied
		}
	}
	if now, then := r.latency[actor].Operator, last.latency[actor].Operator; now.AllCount > then.AllCount {
		p.Latency = time.Duration(
			(now.AllSeconds - then.AllSeconds) / float64(now.AllCount-then.AllCount) * float64(time.Second))
	}
	return p
}
