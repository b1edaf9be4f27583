package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
)

// A SteerError says that a change was not made, and that the pipeline runs on as before.
type SteerError struct {
	Cause error
	// Conflict says that the fault is not in the request: the pipeline's file or its present state rules the change
	// out.
	Conflict bool
}

func (r *SteerError) Error() string { return r.Cause.Error() }
func (r *SteerError) Unwrap() error { return r.Cause }

func refusal(format string, args ...any) error {
	return &SteerError{Cause: fmt.Errorf(format, args...)}
}

func conflict(format string, args ...any) error {
	return &SteerError{Cause: fmt.Errorf(format, args...), Conflict: true}
}

func (l *Live) allowsOverride() error {
	if err := l.loaded.backend.Allows(Override); err != nil {
		return conflict("%w", err)
	}
	return nil
}

// Rescale gives an actor n instances, from 1 to pipeline.MaxParallelism, and returns how long that
// held up the pipeline. With keep, the change is stored: it outlasts a restart, and turns off
// parallelism = "auto". Without keep, it fails if such a change is stored.
func (l *Live) Rescale(ctx context.Context, i, n int, keep bool) (pause time.Duration, err error) {
	if n < 1 || n > pipeline.MaxParallelism {
		return 0, refusal("parallelism %d is out of range; choose from 1 to %d", n, pipeline.MaxParallelism)
	}
	if err := l.allowsOverride(); err != nil {
		return 0, err
	}
	if err := l.lock(ctx); err != nil {
		return 0, err
	}
	defer l.unlock()
	if !keep {
		if l.Actor(i).Rescaled {
			return 0, errPinned
		}
		return l.resize(ctx, i, n, 0)
	}
	if pause, err = l.resize(ctx, i, n, n); err != nil {
		return 0, err
	}
	message := fmt.Sprintf("parallelism is now %d", n)
	if l.Spec.Actors[i].Auto {
		message += `, and no longer follows the load; set it to "auto" to go back`
	}
	l.logOf(i).Info(message)
	return pause, l.Commit(ctx)
}

var errPinned = errors.New("a user has set the parallelism")

// Unpin lets an actor with parallelism = "auto" follow the load again. It returns how many instances it has now.
func (l *Live) Unpin(ctx context.Context, i int) (n int, pause time.Duration, err error) {
	node := l.Spec.Actors[i]
	if !node.Auto {
		return 0, 0, conflict(`actor %s does not have parallelism = "auto"; change the pipeline file and reload it`,
			node.Name)
	}
	if err := l.lock(ctx); err != nil {
		return 0, 0, err
	}
	defer l.unlock()
	n = min(max(l.Status().Actors[i].Parallelism, node.MinParallelism), maxInstances(node))
	if pause, err = l.resize(ctx, i, n, 0); err != nil {
		return 0, 0, err
	}
	l.logOf(i).Info("parallelism follows the load again")
	return n, pause, l.Commit(ctx)
}

// resize gives an actor n instances, and sets its override's parallelism to stored. The caller has called lock.
func (l *Live) resize(ctx context.Context, i, n, stored int) (pause time.Duration, err error) {
	code := l.running(i)
	spare, err := startInstances(code, n-l.Status().Actors[i].Parallelism)
	if err != nil {
		return 0, &SteerError{Cause: err}
	}
	err = l.Steer(ctx, func(e *engine.Engine, save runner.Save) {
		began := time.Now()
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.code[i] == code {
			e.Rescale(i, n, spare)
			spare = nil
		} else { // A candidate has taken over meanwhile.
			e.Rescale(i, n, nil)
		}
		if o := &l.override[i]; o.Parallelism != stored {
			o.Parallelism = stored
			save(o.Change(l.Spec.Actors[i].Name))
		}
		pause = time.Since(began)
	})
	closeInstances(spare)
	return pause, err
}

func (l *Live) running(i int) abi.Actor {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.code[i]
}

func (l *Live) logOf(i int) *slog.Logger { return l.loaded.log.With("node", l.Spec.Actors[i].Name) }

func startInstances(code abi.Actor, n int) (instances []abi.Instance, err error) {
	for range n {
		instance, err := code.NewInstance()
		if err != nil {
			closeInstances(instances)
			return nil, fmt.Errorf("cannot start an instance: %w", err)
		}
		instances = append(instances, instance)
	}
	return instances, nil
}

func closeInstances(instances []abi.Instance) {
	for _, instance := range instances {
		instance.Close()
	}
}
