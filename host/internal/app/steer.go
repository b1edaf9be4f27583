package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/engine"
	"github.com/brume-edge/brume/host/internal/runner"
	"github.com/brume-edge/brume/host/internal/store"
)

// MaxModule bounds the size of a module that is swapped in, which is kept in the store.
const MaxModule = 32 << 20

// trialWait is how long Swap waits for records to try a module on.
const trialWait = 2 * time.Second

// A Refusal says that a change was not made, and that the pipeline runs on as before.
type Refusal struct {
	Cause error
	// Pinned says that the file forbids the change, whatever the module.
	Pinned bool
}

func (r *Refusal) Error() string { return r.Cause.Error() }
func (r *Refusal) Unwrap() error { return r.Cause }

// Rescale gives an actor n instances, from 1 to pipeline.MaxParallelism, and returns how long
// that held up the pipeline. With keep, the change is stored and outlasts a restart.
func (l *Live) Rescale(ctx context.Context, i, n int, keep bool) (pause time.Duration, err error) {
	l.steering.Lock()
	defer l.steering.Unlock()
	l.mu.Lock()
	code := l.code[i]
	l.mu.Unlock()
	spare, err := startInstances(code, n-l.Status().Actors[i].Parallelism)
	if err != nil {
		return 0, &Refusal{Cause: err}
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
		if keep {
			l.override[i].Parallelism = n
			save(l.override[i].change(l.Spec.Actors[i].Name))
		}
		pause = time.Since(began)
	})
	if closeInstances(spare); err == nil && keep {
		l.loaded.log.Info(fmt.Sprintf("parallelism is now %d", n), "node", l.Spec.Actors[i].Name)
		err = l.Commit(ctx)
	}
	return pause, err
}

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

// Swapped is the outcome of a Swap that was not refused.
type Swapped struct {
	SHA256 string
	// Running is false if no record has come to try the module on. It takes over with the next, unless it traps.
	Running bool
	Pause   time.Duration
}

// Swap puts a module in the place of an actor's code. It compiles and checks the
// module while the old code runs. The change is stored, and outlasts a restart.
func (l *Live) Swap(ctx context.Context, i int, wasm []byte) (Swapped, error) {
	l.steering.Lock()
	defer l.steering.Unlock()
	node, result := l.Spec.Actors[i], Swapped{SHA256: digestOf(wasm)}
	switch {
	case node.SHA256 != "":
		return result, &Refusal{fmt.Errorf("sha256 pins the module of actor %s; change the pipeline file and reload it", node.Name), true}
	case node.Wasm == "" && node.Use == "":
		return result, &Refusal{fmt.Errorf("actor %s is not a module; change the pipeline file and reload it", node.Name), true}
	}
	code, instances, err := l.prepare(i, wasm)
	if err != nil {
		return result, &Refusal{Cause: err}
	}
	verdict := make(chan error, 1)
	err = l.Steer(ctx, func(e *engine.Engine, save runner.Save) {
		l.mu.Lock()
		l.setModules(save, i, l.override[i].Module, result.SHA256)
		l.mu.Unlock()
		save(store.Change{Key: overrideKey(node.Name, result.SHA256), Value: append([]byte{overrideVersion}, wasm...)})
		l.propose(e, save, i, code, instances, func(err error) { verdict <- err })
	})
	if err != nil {
		closeInstances(instances)
		code.Close()
		return result, err
	}
	select {
	case err := <-verdict:
		if err != nil && !errors.Is(err, engine.ErrWithdrawn) {
			return result, &Refusal{Cause: fmt.Errorf("the module trapped on the first records, so the old one stays: %w", err)}
		}
		result.Running, result.Pause = err == nil, l.Status().Actors[i].Pause
	case <-time.After(trialWait):
	case <-ctx.Done():
	}
	return result, l.Commit(ctx)
}

// moduleActor loads a module with an actor's params.
func (l *Live) moduleActor(i int, wasm []byte) (abi.Actor, error) {
	node := l.Spec.Actors[i]
	newGuest, err := l.loaded.app.Compile("the module", wasm, node.Memory, node.Timeout)
	if err != nil {
		return nil, err
	}
	code, problems := l.loaded.configure(node, newGuest, "params")
	if len(problems) > 0 && code != nil {
		code.Close()
	}
	return code, problems.Err()
}

// prepare checks that a module can take an actor's place, and starts its instances.
func (l *Live) prepare(i int, wasm []byte) (code abi.Actor, instances []abi.Instance, err error) {
	if code, err = l.moduleActor(i, wasm); err != nil {
		return nil, nil, err
	}
	l.mu.Lock()
	all := slices.Clone(l.code)
	all[i] = code
	err = errors.Join(engine.Check(l.Spec, all).Err(), l.manifest.CheckSwap(l.Spec, i, all))
	l.mu.Unlock()
	if err == nil {
		instances, err = startInstances(code, l.Status().Actors[i].Parallelism)
	}
	if err != nil {
		code.Close()
	}
	return code, instances, err
}

// propose hands the engine the actor's stored candidate. The verdict is stored in one commit with that code's first work.
func (l *Live) propose(e *engine.Engine, save runner.Save, i int, code abi.Actor, instances []abi.Instance, tell func(error)) {
	log := l.loaded.log.With("node", l.Spec.Actors[i].Name)
	e.Swap(i, &engine.Replacement{Actor: code, Instances: instances, Verdict: func(err error) {
		defer tell(err)
		l.mu.Lock()
		defer l.mu.Unlock()
		switch o := l.override[i]; {
		case err == nil:
			log.Info("a new module has taken over", "sha256", o.Candidate)
			code, l.code[i] = l.code[i], code
			l.setModules(save, i, o.Candidate, "")
			save(l.manifest.Swapped(l.Spec, i, l.code))
		case !errors.Is(err, engine.ErrWithdrawn):
			log.Warn("the new module trapped on the first records, so the old one stays", "sha256", o.Candidate, "error", err)
			l.setModules(save, i, o.Module, "")
		}
		code.Close()
	}})
}

// setModules changes an override, and removes the modules that it no longer names. The caller holds mu.
func (l *Live) setModules(save runner.Save, i int, module, candidate string) {
	o, node := &l.override[i], l.Spec.Actors[i].Name
	for _, old := range []string{o.Module, o.Candidate} {
		if old != "" && old != module && old != candidate {
			save(store.Change{Key: overrideKey(node, old)})
		}
	}
	o.Module, o.Candidate = module, candidate
	save(o.change(node))
}
