package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/cluster/fleet/registry"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/release"
	"github.com/brume-edge/brume/host/internal/config/pack"
)

// maxSkew is how far ahead a release that someone else has signed may be, and still put off the next one's time.
const maxSkew = 24 * time.Hour

// A Publisher puts releases at one tag.
type Publisher struct {
	To  registry.Address
	Key release.Key
	// Trust has the other keys whose releases may be promoted.
	Trust release.Keys
}

// Pushed describes a release that has been published.
type Pushed struct {
	*release.Release
	// Sent counts the bytes of the files that the registry did not have.
	Sent int64
}

// Publish signs a pipeline as the tag's newest release.
func (p Publisher) Publish(ctx context.Context, packed *pack.Pack) (Pushed, error) {
	return p.publish(ctx, packed, nil)
}

// Promote publishes the files of the release at another tag. It keeps the digest, if gateways would take that.
func (p Publisher) Promote(ctx context.Context, from registry.Address) (Pushed, error) {
	source := registry.New(from)
	defer source.Close()
	manifest, err := source.Manifest(ctx)
	if err != nil {
		return Pushed{}, fmt.Errorf("%s: %w", from, err)
	}
	original, err := release.Open(manifest, p.trusted())
	if err != nil {
		return Pushed{}, fmt.Errorf("%s: %w", from, err)
	}
	if !original.BelongsIn(from.Repository) {
		return Pushed{}, fmt.Errorf("%s: it was signed for the repository %s; promote it from there",
			from, original.Repository)
	}
	packed, err := original.Pack(func(file release.File) ([]byte, error) {
		layer, err := source.Layer(ctx, file.Layer)
		if err != nil {
			return nil, err
		}
		return file.Expand(bytes.NewReader(layer))
	})
	if err != nil {
		return Pushed{}, fmt.Errorf("%s: %w", from, err)
	}
	if from.Host != p.To.Host || from.Repository != p.To.Repository || !p.Key.Public().Signed(original) {
		original = nil
	}
	return p.publish(ctx, packed, original)
}

func (p Publisher) trusted() release.Keys { return slices.Concat(p.Key.Public(), p.Trust) }

// publish uses same, which may be nil, in place of a new release if it is newer than the tag's.
func (p Publisher) publish(ctx context.Context, packed *pack.Pack, same *release.Release) (_ Pushed, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", p.To, err)
		}
	}()
	target := registry.New(p.To)
	defer target.Close()
	last, sure, err := p.lastPublished(ctx, target)
	if err != nil {
		return Pushed{}, err
	}
	r, blobs := same, release.Blobs(nil)
	if same == nil || !sure || !same.Published.After(last) {
		now := time.Now().Truncate(time.Millisecond)
		if !now.After(last) { // This clock is behind, or that of the last push was ahead.
			now = last.Add(time.Millisecond)
		}
		if r, blobs, err = release.Seal(packed, p.To.Repository, now, p.Key); err != nil {
			return Pushed{}, err
		}
	}
	sent, err := target.Push(ctx, r.Manifest, blobs)
	return Pushed{r, sent}, err
}

// lastPublished returns the time that a release must pass for the tag's gateways to take it. It is not sure of that if
// the tag has something that they would not have taken.
func (p Publisher) lastPublished(ctx context.Context, target *registry.Client) (_ time.Time, sure bool, _ error) {
	manifest, err := target.Manifest(ctx)
	if errors.Is(err, registry.ErrNoRelease) {
		return time.Time{}, true, nil
	}
	r := new(release.Release)
	if err != nil || r.UnmarshalText(manifest) != nil {
		return time.Time{}, false, err
	}
	if sure = p.trusted().Signed(r); !sure && time.Until(r.Published) > maxSkew {
		return time.Time{}, false, nil
	}
	return r.Published, sure, nil
}
