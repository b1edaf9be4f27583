package host

import (
	"context"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/api"
	"github.com/brume-edge/brume/host/internal/cluster/fleet"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/registry"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/release"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// A Source is where a pipeline's signed releases appear.
type Source struct {
	// Address is oci://HOST/REPO:TAG.
	Address string
	// Trust names PEM files with the public keys whose releases may run.
	Trust []string
	// Poll is the time between two looks at the tag, and Trial how long a new release must run before it counts as
	// good. Both default to five minutes.
	Poll, Trial time.Duration
}

// A Follower runs the releases of a Source, and goes back from one that fails.
type Follower struct {
	host  *Host
	fleet *fleet.Follower
}

// Follow returns a Follower, which must be closed. It does not connect.
func (h *Host) Follow(s Source) (_ *Follower, err error) {
	o := fleet.Options{Poll: s.Poll, Trial: s.Trial}
	if o.Source, err = registry.ParseAddress(s.Address); err != nil {
		return nil, api.OptionError(err.Error())
	}
	if o.Trust, err = release.ReadKeys(s.Trust...); err != nil {
		return nil, api.OptionError("--trust: " + err.Error())
	}
	switch {
	case len(o.Trust) == 0:
		return nil, api.OptionError("--trust is missing; a release can run commands, " +
			"so give the public half of the key that `brume push` signs with")
	case s.Poll < 0 || s.Trial < 0:
		return nil, api.OptionError("--poll and --trial cannot be negative")
	case h.api.Accept != nil:
		return nil, api.OptionError("a host that follows a tag takes no other pipelines; leave out --accept")
	}
	f, err := fleet.New(h.app, o)
	if err != nil {
		return nil, err
	}
	return &Follower{h, f}, nil
}

// Run starts the release that last ran, which needs no network, and follows the tag. It returns when ctx ends, or a
// release's inputs have. It can be called once.
func (f *Follower) Run(ctx context.Context) error {
	ready := func() {
		if f.host.ready != nil {
			f.host.ready()
		}
	}
	o := f.host.api
	if o.Follower = f.fleet; o.Listen == "" {
		return f.fleet.Run(ctx, nil, ready)
	}
	server, err := api.Listen(f.host.app, o, pipeline.State{})
	if err != nil {
		return err
	}
	defer server.Close()
	var serving sync.WaitGroup
	defer serving.Wait()
	// The API outlasts ctx, and so answers while the pipeline stops.
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	return f.fleet.Run(ctx, server, func() {
		serving.Go(func() { server.Serve(life) })
		f.host.app.Log.Info("listening on " + server.URL())
		ready()
	})
}

// Reload looks at the tag now, and tries again a release that was refused.
func (f *Follower) Reload(ctx context.Context) error { return f.fleet.Reload(ctx) }

// Pipelines returns the pipeline that runs or last ran, if there is one.
func (f *Follower) Pipelines() []*Pipeline {
	if p := f.fleet.Pipeline(); p != nil {
		return []*Pipeline{{p}}
	}
	return nil
}

// Close lets another process follow the repository with the same state folder.
func (f *Follower) Close() { f.fleet.Close() }
