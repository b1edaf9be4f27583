package app

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/override"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// MaxModule bounds the size of a module that is swapped in, which is kept in the store.
const MaxModule = 32 << 20

// piecesAtOnce is how much of a module goes into one commit, which records wait for: about 128 KiB.
const piecesAtOnce = 32

// trialWait is how long Swap waits for records to try a module on.
const trialWait = 2 * time.Second

// Swapped is the outcome of a Swap that was not refused.
type Swapped struct {
	SHA256 string
	// Running is false if no record has come to try the module on. It takes over with the next, unless it traps.
	Running bool
	Pause   time.Duration
}

// Swap puts a module in the place of an actor's code, or a script in that of a script. It compiles and checks the
// module while the old code runs. The change is stored, and outlasts a restart.
func (l *Live) Swap(ctx context.Context, i int, wasm []byte) (Swapped, error) {
	node, result := l.Spec.Actors[i], Swapped{SHA256: digestOf(wasm)}
	switch err := l.allowsOverride(); {
	case err != nil:
		return result, err
	case node.SHA256 != "":
		return result, conflict("sha256 pins the module of actor %s; change the pipeline file and reload it", node.Name)
	case node.Wasm == "" && node.Script == "" && node.Use == "":
		return result, conflict("actor %s is not a module; change the pipeline file and reload it", node.Name)
	}
	if err := l.lock(ctx); err != nil {
		return result, err
	}
	defer l.unlock()
	code, err := l.loaded.moduleActor(i, wasm, l.loaded.app.Sandbox.CompileInMemory)
	if err != nil {
		return result, &SteerError{Cause: err}
	}
	verdict, err := l.offer(ctx, i, code, result.SHA256, wasm)
	if err != nil {
		code.Close()
		return result, err
	}
	wait := trialWait
	if l.Status().Paused {
		wait = 0
	}
	select {
	case err := <-verdict:
		if err != nil && !errors.Is(err, engine.ErrWithdrawn) {
			return result, refusal("the module trapped on the first records, so the old one stays: %w", err)
		}
		result.Running, result.Pause = err == nil, l.Status().Actors[i].Pause
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return result, l.Commit(ctx)
}

// offer checks that code can take an actor's place, and makes it the candidate.
func (l *Live) offer(ctx context.Context, i int, code abi.Actor, digest string, wasm []byte) (<-chan error, error) {
	l.mu.Lock()
	all, m := slices.Clone(l.code), manifest.Manifest{Nodes: maps.Clone(l.manifest.Nodes)}
	before := l.override[i]
	l.mu.Unlock()
	running := all[i]
	all[i] = code
	if err := l.Commit(ctx); err != nil { // CheckSwap may read the keys' versions.
		return nil, err
	}
	if err := errors.Join(engine.Check(l.Spec, all).Err(), m.CheckSwap(l.Store, l.Spec, i, running, all)); err != nil {
		return nil, &SteerError{Cause: err}
	}
	code, err := m.Fit(l.Spec.Actors[i].Name, code)
	if err != nil {
		return nil, &SteerError{Cause: err}
	}
	instances, err := startInstances(code, l.Status().Actors[i].Parallelism)
	if err != nil {
		return nil, &SteerError{Cause: err}
	}

	var pieces []store.Change
	if digest != before.Module && digest != before.Candidate {
		pieces = override.ModuleChanges(l.Spec.Actors[i].Name, digest, wasm)
	}
	verdict := make(chan error, 1)
	var overtaken error
	if err = l.commitInPieces(ctx, pieces); err == nil {
		err = l.Steer(ctx, func(e *engine.Engine, save runner.Save) {
			l.mu.Lock()
			// If this very module was the candidate and has trapped, the store no longer has it.
			if now := l.override[i]; l.code[i] != running || digest == before.Candidate && digest != now.Candidate {
				l.mu.Unlock()
				overtaken = refusal("an earlier module was tried while this one was being checked; send it again")
				return
			}
			l.setModules(save, i, l.override[i].Module, digest)
			l.mu.Unlock()
			l.propose(e, save, i, code, instances, func(err error) { verdict <- err })
		})
	}
	if err = errors.Join(err, overtaken); err != nil {
		closeInstances(instances)
		for n := range pieces {
			pieces[n] = store.Change{Key: pieces[n].Key}
		}
		// If the pipeline has stopped, its next start removes them.
		_ = l.commitInPieces(context.WithoutCancel(ctx), pieces)
	}
	return verdict, err
}

// commitInPieces stores changes a few at a time, so that records never wait for a large commit.
func (l *Live) commitInPieces(ctx context.Context, changes []store.Change) error {
	for some := range slices.Chunk(changes, piecesAtOnce) {
		if err := l.Steer(ctx, func(_ *engine.Engine, save runner.Save) { save(some...) }); err != nil {
			return err
		}
		if err := l.Commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

// propose has the engine try a candidate on the next records. Whether it took over is committed with their results.
func (l *Live) propose(
	e *engine.Engine, save runner.Save, i int, code abi.Actor, instances []abi.Instance, tell func(error),
) {
	e.Swap(i, &engine.Replacement{Actor: code, Instances: instances, Verdict: func(err error) {
		defer tell(err)
		l.mu.Lock()
		defer l.mu.Unlock()
		switch o := l.override[i]; {
		case err == nil:
			l.logOf(i).Info("a new module has taken over", "sha256", o.Candidate)
			if code, l.code[i] = l.code[i], code; o.Candidate == l.loaded.digests[i] {
				o.Candidate = "" // The file's own module ends the swap.
			}
			l.setModules(save, i, o.Candidate, "")
			save(l.manifest.Swapped(l.Spec, i, l.code))
		case !errors.Is(err, engine.ErrWithdrawn):
			l.logOf(i).Warn("the new module trapped on the first records, so the old one stays",
				"sha256", o.Candidate, "error", err)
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
			save(override.ModuleRemoval(l.Store, node, old)...)
		}
	}
	o.Module, o.Candidate = module, candidate
	save(o.Change(node))
}
