package app

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/sandbox"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/override"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A storedPipeline is a pipeline's actors with the store's overrides applied. Its lists follow Spec.Actors.
type storedPipeline struct {
	overrides        []override.Override
	code, candidates []abi.Actor
	// manifest is not saved yet, and stale removes the overrides that no longer apply.
	manifest *manifest.Manifest
	stale    []store.Change
}

// readStored changes nothing in the store. It fails if running would strand or misread data.
func (p *Pipeline) readStored(s store.Reader, log *slog.Logger) (_ *storedPipeline, err error) {
	n := len(p.Actors)
	stored := &storedPipeline{
		overrides: make([]override.Override, n), code: slices.Clone(p.Actors), candidates: make([]abi.Actor, n),
	}
	defer func() {
		if err != nil {
			stored.closeSwapped()
		}
	}()
	for i, node := range p.Spec.Actors {
		if err := stored.readOverride(p, s, i, log.With("node", node.Name)); err != nil {
			return nil, fmt.Errorf("actor.%s: %w", node.Name, err)
		}
	}
	if problems := engine.Check(p.Spec, stored.code); len(problems) > 0 {
		for i := range problems {
			problems[i].Message += "; that is so of the module that was swapped in, so swap the file's back first"
		}
		return nil, problems
	}

	if stored.manifest, err = manifest.Load(s); err != nil {
		return nil, err
	}
	if p.Transition.Parks {
		stored.manifest.Park(p.Spec)
	}
	problems, err := stored.manifest.Update(s, p.Spec, stored.code, p.editCommand)
	if err != nil {
		return nil, err
	} else if len(problems) > 0 {
		return nil, &Undecided{problems, stored.manifest.Decisions()}
	}
	fitted, err := stored.manifest.FitAll(p.Spec, stored.code)
	if err != nil {
		return nil, err
	}
	stored.code = fitted
	for i, o := range stored.overrides {
		if o.Module != "" {
			stored.manifest.Swapped(p.Spec, i, stored.code)
		}
		if o.Candidate == "" {
			continue
		}
		if err := stored.readCandidate(p, s, i); err != nil {
			name := p.Spec.Actors[i].Name
			log.Warn("the module that was waiting for records no longer fits, so the old one stays",
				"node", name, "sha256", o.Candidate, "error", err)
			stored.overrides[i].Candidate = ""
			stored.stale = append(stored.stale, stored.overrides[i].Change(name))
		}
	}
	return stored, stored.findStale(p, s)
}

// readOverride puts a swapped module in the place of the file's, unless the file now names another.
func (sp *storedPipeline) readOverride(p *Pipeline, s store.Reader, i int, log *slog.Logger) error {
	node := p.Spec.Actors[i]
	was, err := override.Read(s, node.Name)
	if err != nil {
		return err
	}
	o := was.Under(node, p.digests[i])
	if o != was && !o.Empty() {
		sp.stale = append(sp.stale, o.Change(node.Name))
	}
	if o.Module != was.Module || o.Candidate != was.Candidate {
		log.Warn("the node has changed in the file, whose module takes the place of the one that was swapped in")
	}
	if o.Parallelism != 0 {
		log.Info(fmt.Sprintf("parallelism stays at %d, as it was set while it ran", o.Parallelism))
	} else if was.Parallelism != 0 {
		log.Info("the node has changed in the file, " +
			"whose parallelism takes the place of the one that was set while it ran")
	}
	if o.Module != "" {
		code, err := p.storedActor(s, i, o.Module)
		if err != nil {
			return fmt.Errorf("the module that was swapped in no longer loads; "+
				"undo the edit, or name another module in the file: %w", err)
		}
		log.Info("the module that was swapped in stays", "sha256", o.Module)
		p.Actors[i].Close()
		sp.code[i] = code
	}
	sp.overrides[i] = o
	return nil
}

// readCandidate checks a candidate anew, since other nodes may have changed.
func (sp *storedPipeline) readCandidate(p *Pipeline, s store.Reader, i int) (err error) {
	all := slices.Clone(sp.code)
	if all[i], err = p.storedActor(s, i, sp.overrides[i].Candidate); err != nil {
		return err
	}
	err = cmp.Or(engine.Check(p.Spec, all).Err(), sp.manifest.CheckSwap(s, p.Spec, i, sp.code[i], all))
	if err != nil {
		all[i].Close()
		return err
	}
	sp.candidates[i], err = sp.manifest.Fit(p.Spec.Actors[i].Name, all[i])
	return err
}

// findStale adds the removal of every entry that no override names.
func (sp *storedPipeline) findStale(p *Pipeline, s store.Reader) error {
	current := map[string]bool{}
	for i, o := range sp.overrides {
		for _, digest := range []string{"", o.Module, o.Candidate} {
			current[string(override.Key(p.Spec.Actors[i].Name, digest))] = !o.Empty()
		}
	}
	all, err := store.Removal(s, store.Prefix(store.Overrides.Key()))
	sp.stale = append(sp.stale,
		slices.DeleteFunc(all, func(c store.Change) bool { return current[string(override.EntryOf(c.Key))] })...)
	return err
}

// closeSwapped frees the code that came from the store.
func (sp *storedPipeline) closeSwapped() {
	for i, o := range sp.overrides {
		if o.Module != "" {
			sp.code[i].Close()
		}
	}
	closeActors(sp.candidates)
}

func (p *Pipeline) storedActor(s store.Reader, i int, digest string) (abi.Actor, error) {
	wasm, err := override.ReadModule(s, p.Spec.Actors[i].Name, digest)
	if err != nil {
		return nil, err
	}
	return p.moduleActor(i, wasm, p.app.Sandbox.Compile)
}

// moduleActor loads a module, or a script node's new script, with an actor's params.
func (p *Pipeline) moduleActor(i int, wasm []byte, compile func([]byte) (*sandbox.Module, error)) (abi.Actor, error) {
	var code abi.Actor
	var problems pipeline.Problems
	if node := p.Spec.Actors[i]; node.Script != "" && !bytes.HasPrefix(wasm, []byte("\x00asm")) {
		code, problems = p.scriptActor(node, wasm)
	} else {
		module, err := compile(wasm)
		if err != nil {
			return nil, fmt.Errorf("the module: %w", err)
		}
		code, problems = p.configure(node, guestsOf(module, node.Memory, node.Timeout), "params")
	}
	if len(problems) > 0 && code != nil {
		code.Close()
	}
	return code, problems.Err()
}
