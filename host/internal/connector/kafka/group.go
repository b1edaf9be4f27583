package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

const (
	// groupTimeout is how long a host that died keeps other stores out of its group.
	groupTimeout = 30 * time.Second
	// joinTimeout covers the pause that brokers make before the first member joins.
	joinTimeout = 10 * time.Second
	// heartbeatEvery is also the least time between copies of the offsets.
	heartbeatEvery = 2 * time.Second
)

// A group is an input's sole membership of a consumer group. Its owner's name is both the
// instance and the protocol, so the coordinator refuses any other store.
type group struct {
	name, owner string
	topics      []string
	log         *slog.Logger
	// renew is Resume.Renew.
	renew func(context.Context) (string, error)
	// acked is the last encoded position that is safe in the store, and copied the last that the group has.
	acked  atomic.Pointer[[]byte]
	copied *[]byte
	// member is that of the last connection. It is nil before the first.
	member *Member
	// replaced says that a clone of the store has taken its place.
	replaced bool
}

// join enters the group and assigns itself every partition, which lag tools then show.
func (g *group) join(ctx context.Context, c *Cluster, topics []Topic) (err error) {
	var all []int
	for _, t := range topics {
		for len(all) < len(t.Leaders) {
			all = append(all, len(all))
		}
	}
	g.close()
	if g.member, err = c.Join(MemberConfig{
		Group: g.name, Instance: g.owner, Protocol: g.owner, Topics: g.topics,
		Session: groupTimeout, Rebalance: joinTimeout, Heartbeat: heartbeatEvery,
		Assign: func([][]byte) ([]byte, [][]int, error) { return nil, [][]int{all}, nil },
	}); err != nil {
		return stream.Fatal(err)
	}
	return WhenReady(ctx, func() error { return g.awaitPlan(ctx) })
}

// stay holds the membership until that fails or ctx ends.
func (g *group) stay(ctx context.Context) error {
	for {
		if err := g.awaitPlan(ctx); err != nil {
			return err
		}
	}
}

func (g *group) awaitPlan(ctx context.Context) error {
	for {
		var err error
		select {
		case event := <-g.member.Events():
			err = event.Err
		case <-ctx.Done():
			err = ctx.Err()
		}
		switch {
		case err == nil:
			return nil
		case errors.Is(err, ErrExpelled): // The next join shows whether another host has come meanwhile.
		case errors.Is(err, ErrReplaced):
			// With a new identity the next run is refused as a stranger, and does not throw the clone out in turn.
			if g.replaced = true; g.renew != nil {
				if _, err := g.renew(ctx); err != nil {
					g.log.Warn("the next run will take the consumer group back", "error", err)
				}
			}
			return stream.Fatal(fmt.Errorf("another process with a copy of this state has taken over consumer group "+
				"%s; run one only, or give each a state folder and a consumer_group of its own", g.name))
		case errors.Is(err, kerr.InconsistentGroupProtocol):
			return stream.Fatal(fmt.Errorf("consumer group %s is in use by %s; "+
				"state is local to each host, so sharing a group would split a key's state or process every record "+
				"twice: stop the other (a killed one leaves after %v), give this input a consumer_group of its own, "+
				`or let both share the work with store = "kafka"`, g.name, g.member.Holder(ctx), groupTimeout))
		default:
			return fmt.Errorf("joining group %s: %w", g.name, err)
		}
	}
}

// copyOffsets commits acknowledged offsets until ctx ends. Only lag tools depend on them, so a failure is a warning.
func (g *group) copyOffsets(ctx context.Context) error {
	for warned := false; chans.Sleep(ctx, heartbeatEvery); {
		err := g.commit(ctx)
		if err != nil && !warned && ctx.Err() == nil {
			g.log.Warn("could not copy offsets to the consumer group", "group", g.name, "error", err)
		}
		warned = err != nil
	}
	return ctx.Err()
}

func (g *group) commit(ctx context.Context) error {
	acked := g.acked.Load()
	if acked == g.copied {
		return nil
	}
	at, err := DecodePosition(*acked)
	if err != nil {
		return err
	}
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for _, t := range at {
		if slices.Contains(g.topics, t.Name) {
			offsets[t.Name] = map[int32]kgo.EpochOffset{}
			for i, c := range t.Cursors {
				offsets[t.Name][int32(i)] = kgo.EpochOffset{Epoch: c.Epoch, Offset: c.Offset}
			}
		}
	}
	g.member.client.CommitOffsetsSync(ctx, offsets,
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse, failure error) {
			if err = failure; err != nil {
				return
			}
			for _, t := range resp.Topics {
				for _, p := range t.Partitions {
					err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
				}
			}
		})
	if err == nil {
		g.copied = acked
	}
	return err
}

// leave copies the last offsets and frees the group for another store.
func (g *group) leave(ctx context.Context) error {
	if g.member == nil || g.replaced || g.member.id() == "" {
		return nil
	}
	return cmp.Or(g.commit(ctx), g.member.Leave(ctx))
}

func (g *group) close() {
	if g.member != nil {
		g.member.Close()
		g.member = nil
	}
}
