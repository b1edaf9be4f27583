package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A retreat takes the store back from a release that was left. The store itself goes on, since it holds all that was
// acknowledged meanwhile.
type retreat struct {
	// Mended is set once the store fits the current release. Snapshot and Before, as in held, are for that.
	Mended   bool                         `json:"mended"`
	Snapshot string                       `json:"snapshot,omitempty"`
	Before   map[string]manifest.Identity `json:"before,omitempty"`
	// The dead letters after After, up to Through, are what the release set aside. They are run again.
	After   uint64 `json:"after,omitempty"`
	Through uint64 `json:"through,omitempty"`
	// Bypassed has, by port, the node whose records the release gave to a node of its own.
	Bypassed map[string]string `json:"bypassed,omitempty"`
}

// leave ends a trial by going back in the record. The earlier release must be started next.
func (f *Follower) leave(o outcome, reason error) {
	left, earlier := f.record.back(0), f.record.previous()
	back := &retreat{Snapshot: snapshotName(left.Release), Before: left.Before, After: left.Trial.Letters}
	if from, _ := f.parse(left.Release); from != nil {
		if to, _ := f.parse(earlier); to != nil {
			back.Bypassed = bypassed(to, from)
		}
	}
	f.record.Held, f.record.Return, f.record.Starts = f.record.Held[:len(f.record.Held)-1], back, 0
	f.record.note(left.Release, o, reason)
	f.save()
	if o == failed {
		f.log.Error(fmt.Sprintf("release %s has failed, so the gateway goes back to %s", left.Release, earlier),
			"error", reason)
	} else {
		f.log.Warn(fmt.Sprintf("going back from release %s to %s: %v", left.Release, earlier, reason))
	}
}

// goBack leaves a release that runs on trial.
func (f *Follower) goBack(ctx context.Context, o outcome, reason error) {
	f.leave(o, reason)
	if err := f.running.ReloadWith(ctx, f.loadCurrent); err != nil && ctx.Err() == nil {
		f.log.Warn("the earlier release cannot take over as the pipeline runs, so that is stopped first", "error", err)
		_ = f.halt() // It is being left for a fault.
		f.startCurrent(ctx)
	}
}

// returning is how the release that was gone back to starts.
func (f *Follower) returning(p *app.Pipeline) app.Transition {
	back, names := f.record.Return, app.NodeNames(p.Spec)
	nodeFor := func(letter *store.DeadLetter) string {
		if slices.Contains(names, letter.Node) {
			return letter.Node
		}
		return back.Bypassed[letter.From]
	}
	prepare := func(s store.Store, _ bool) (_ *runner.Letters, err error) {
		if !back.Mended {
			if err := mend(s, p, back.Before, f.folder.path(back.Snapshot)); err != nil {
				return nil, fmt.Errorf("taking the state back: %w", err)
			}
			if _, back.Through, err = survey(s); err != nil {
				return nil, err
			}
			back.Mended, back.Snapshot, back.Before = true, "", nil
			f.save()
		}
		if back.Through <= back.After {
			return nil, nil
		}
		return &runner.Letters{After: back.After, Through: back.Through, NodeFor: nodeFor}, nil
	}
	return app.Transition{Prepare: prepare, Mends: !back.Mended, Parks: true}
}

// bypassed finds the ports that one node of old reads, and no longer does in next. A record from such a port that next
// has set aside is one that this node alone has missed.
func bypassed(old, next *pipeline.Pipeline) map[string]string {
	still, found := readers(next), map[string]string{}
	for port, nodes := range readers(old) {
		nodes = slices.DeleteFunc(nodes, func(node string) bool { return slices.Contains(still[port], node) })
		if len(nodes) == 1 {
			found[port] = nodes[0]
		}
	}
	return found
}

func readers(p *pipeline.Pipeline) map[string][]string {
	byPort := map[string][]string{}
	add := func(node string, from []pipeline.Port) {
		for _, port := range from {
			byPort[port.String()] = append(byPort[port.String()], node)
		}
	}
	for _, a := range p.Actors {
		add(a.Name, a.From)
	}
	for _, out := range p.Outputs {
		add(out.Name, out.From)
	}
	return byPort
}

var errAsked = errors.New("a user asked for the one before")

// RollBack goes back one release, until a newer one is pushed.
func (f *Follower) RollBack(ctx context.Context) error {
	return f.do(ctx, func(ctx context.Context) error {
		switch {
		case f.running == nil:
			return runner.ErrStopped
		case f.record.previous() == nil:
			return &app.SteerError{Conflict: true, Cause: errors.New(
				"the gateway holds no earlier release; publish the one that you want with `brume push`")}
		case f.record.trial() == nil:
			return f.rollBackGood(ctx)
		}
		if f.goBack(ctx, rolledBack, errAsked); f.running == nil {
			return fmt.Errorf("the earlier release has not started: %w", f.stopped)
		}
		return nil
	})
}

// rollBackGood leaves a release that has passed its trial. Its state may be old and dear, so none of that is given up.
func (f *Follower) rollBackGood(ctx context.Context) error {
	before, left, earlier := f.record, f.record.back(0), f.record.previous()
	p, err := f.load(ctx, earlier)
	if err != nil {
		return steerError(err)
	}
	if err := checkFits(f.running.Live().Store, p, left.Before); err != nil {
		p.Close()
		return &app.SteerError{Conflict: true, Cause: err}
	}
	p.Transition = app.Transition{Parks: true, Prepare: func(store.Store, bool) (*runner.Letters, error) {
		f.record.Held, f.record.Return = f.record.Held[:len(f.record.Held)-1], &retreat{Mended: true}
		f.record.note(left.Release, rolledBack, errAsked)
		return nil, f.folder.writeRecord(f.record)
	}}
	if err := reloadTo(ctx, f.running.ReloadWith, p); err != nil {
		f.record = before
		f.save()
		return err
	}
	f.log.Warn(fmt.Sprintf("gone back from release %s to %s", left.Release, earlier))
	return nil
}

// checkFits refuses an earlier release that could not use the state as it is.
func checkFits(s store.Reader, p *app.Pipeline, before map[string]manifest.Identity) error {
	m, err := manifest.Load(s)
	if err != nil {
		return err
	}
	names, err := m.Misfits(s, p.Spec, p.Actors)
	if names = slices.AppendSeq(names, maps.Keys(renamed(m, before))); err != nil || len(names) == 0 {
		return err
	}
	return fmt.Errorf("the earlier release cannot use what %s has stored as that is; "+
		"push it again, and then decide with `brume ctl keep`, `drop` or `rename`", slices.Min(names))
}
