package fleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/base/retry"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/registry"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/release"
)

// idlePoll bounds the time between two looks while no release runs.
const idlePoll = 15 * time.Second

// tagState is what this process has learnt from the registry. None of it is stored: whoever can write to the registry
// but has no key must not be able to change the record, or to wear out the disk.
type tagState struct {
	// tried is set once a look has ended, and looked once one has got a manifest.
	tried, looked bool
	checked       time.Time
	trouble       string
	// incoming is the release that is being downloaded.
	incoming *release.Release
	// attempt describes that, or what has been refused without a download.
	attempt *client.Attempt
}

// poll looks at the tag until ctx ends.
func (f *Follower) poll(ctx context.Context) {
	remote := registry.New(f.opts.Source)
	defer remote.Close()
	retries := retry.Backoff(min(time.Second, f.opts.Poll), f.opts.Poll)
	for {
		gained, err := f.look(ctx, remote)
		if ctx.Err() != nil || f.do(ctx, func(ctx context.Context) error { f.noteLook(ctx, err); return nil }) != nil {
			return
		}
		// Gateways that have started together drift apart.
		pause := f.opts.Poll - rand.N(f.opts.Poll/10+1)
		if err == nil || gained > 0 {
			retries.Reset()
		}
		if err != nil {
			pause = retries.NextBackOff()
		}
		if f.Status().Digest == "" {
			pause = min(pause, idlePoll)
		}
		select {
		case <-time.After(pause):
		case <-f.lookNow:
		case <-ctx.Done():
			return
		}
	}
}

// look downloads and takes what the tag has, if that is wanted. It returns how many bytes it has gained.
func (f *Follower) look(ctx context.Context, remote *registry.Client) (gained int64, _ error) {
	manifest, err := remote.Manifest(ctx)
	if err != nil {
		return 0, err
	}
	var wanted *release.Release
	err = f.do(ctx, func(context.Context) error { wanted = f.consider(manifest); return nil })
	if err != nil || wanted == nil {
		return 0, err
	}
	for _, file := range f.folder.lacks(wanted) {
		n, err := remote.Download(ctx, file.Layer, f.folder.partial(file))
		if gained += n; err == nil {
			err = f.folder.complete(file)
		}
		if err != nil {
			return gained, err
		}
	}
	return gained, f.do(ctx, func(ctx context.Context) error {
		if f.tag.incoming = nil; wanted.Is(f.record.current()) {
			f.restart = nil // It has its files again, so noteLook may start it.
			return nil
		}
		f.tag.attempt = nil
		if err := f.take(ctx, wanted, nil); wanted.Is(f.record.attempted(preparing)) {
			return err // The fault was not the release's.
		}
		return nil
	})
}

func (f *Follower) noteLook(ctx context.Context, err error) {
	switch {
	case err == nil && f.tag.trouble != "":
		f.log.Info(f.source.String() + " can be followed again")
	case err != nil && f.tag.trouble == "":
		f.log.Warn(f.source.String()+" cannot be followed for now", "error", err)
	}
	if f.tag.tried, f.tag.trouble = true, ""; err != nil {
		f.tag.trouble = clip(err)
	}
	if f.running == nil && f.restart == nil && f.record.current() != nil {
		f.startCurrent(ctx)
	}
}

// consider returns the release to download, or nil.
func (f *Follower) consider(manifest []byte) *release.Release {
	f.tag.looked, f.tag.checked, f.tag.incoming = true, time.Now().UTC(), nil
	r, err := release.Open(manifest, f.opts.Trust)
	var wanted bool
	if err == nil {
		wanted, err = f.wants(r)
	}
	switch id := digest.FromBytes(manifest); {
	case err != nil:
		if f.noteFound(id, refused, clip(err)) {
			f.log.Error(fmt.Sprintf("release %.12s is refused", id.Encoded()), "error", err)
		}
	case wanted:
		if f.tag.incoming = r; f.noteFound(id, downloading, "") {
			f.folder.sweep(f.record, r)
			f.log.Info(fmt.Sprintf("release %s has been pushed; downloading %d of its %d files",
				r, len(f.folder.lacks(r)), len(r.Contents())))
		}
		return r
	default:
		f.tag.attempt = nil
	}
	if now := f.record.current(); now != nil && len(f.folder.lacks(now)) > 0 {
		return now
	}
	return nil
}

// noteFound is false if that was known.
func (f *Follower) noteFound(id digest.Digest, o outcome, reason string) bool {
	if a := f.tag.attempt; a != nil && a.Digest == id.String() && a.Outcome == string(o) {
		return false
	}
	f.tag.attempt = &client.Attempt{Digest: id.String(), At: time.Now().UTC(), Outcome: string(o), Reason: reason}
	return true
}

// wants reports whether a signed release is yet to be taken, or why it never will be.
func (f *Follower) wants(r *release.Release) (bool, error) {
	if !r.BelongsIn(f.source.Repository) {
		return false, fmt.Errorf("it was signed for the repository %s; to use it here, copy it with `brume push`",
			r.Repository)
	}
	isAttempt := f.record.Attempt != nil && r.Is(f.record.Attempt.Release)
	if isAttempt || r.Is(f.record.current()) {
		if f.record.Tag != f.source.Tag {
			if f.record.Tag = f.source.Tag; !isAttempt {
				f.record.Attempt = nil
			}
			f.save()
		}
		return r.Is(f.record.attempted(preparing)), nil
	}
	if newest := f.record.newest(f.source.Tag); newest != nil && !r.Published.After(newest.Published) {
		return false, fmt.Errorf("it is older than release %s, pushed at %s, which this gateway has seen at the tag; "+
			"to go back to it, sign it anew with `brume push`", newest, newest.Published.Format(time.RFC3339))
	}
	return true, nil
}
