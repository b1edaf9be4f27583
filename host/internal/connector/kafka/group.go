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

	"github.com/brume-edge/brume/host/internal/core/stream"
)

const (
	// groupTimeout is how long a host that died keeps other stores out of its group.
	groupTimeout = 30 * time.Second
	// joinTimeout covers the pause that brokers make before the first member joins.
	joinTimeout = 10 * time.Second
	// keepEvery is the time between heartbeats, and the least between copies of the offsets.
	keepEvery = 2 * time.Second
)

// A group is an input's sole membership of a consumer group. Its owner's name is both the
// instance and the protocol, so the coordinator refuses any other store.
type group struct {
	seat
	topics []string
	log    *slog.Logger
	// renew is Resume.Renew.
	renew func(context.Context) (string, error)
	// acked is the last encoded position that is safe in the store.
	acked atomic.Pointer[[]byte]

	// One goroutine at a time uses these.
	mirrored *[]byte
	warned   bool
}

func newGroup(name, owner string, topics []string, log *slog.Logger) *group {
	return &group{
		seat:   seat{group: name, instance: owner, protocol: owner, session: groupTimeout, rebalance: joinTimeout},
		topics: topics, log: log,
	}
}

// join enters the group and assigns itself every partition, which lag tools then show.
func (g *group) join(ctx context.Context, client *kgo.Client, topics []topic) error {
	var assignment kmsg.ConsumerMemberAssignment
	for _, t := range topics {
		assigned := kmsg.ConsumerMemberAssignmentTopic{Topic: t.name}
		for i := range t.leaders {
			assigned.Partitions = append(assigned.Partitions, int32(i))
		}
		assignment.Topics = append(assignment.Topics, assigned)
	}
	// A join whose answer is lost leaves the coordinator with a newer member ID than ours, and
	// using the old one would look like being replaced. So every join starts without one.
	g.member = ""
	_, err := g.take(ctx, client, kmsg.ConsumerMemberMetadata{Topics: g.topics},
		func([]kmsg.JoinGroupResponseMember) ([]kmsg.SyncGroupRequestGroupAssignment, error) {
			return []kmsg.SyncGroupRequestGroupAssignment{
				{MemberID: g.member, MemberAssignment: assignment.AppendTo(nil)},
			}, nil
		})
	if errors.Is(err, kerr.InconsistentGroupProtocol) {
		return stream.Fatal(fmt.Errorf("consumer group %s is in use by %s; "+
			"state is local to each host, so sharing a group would split a key's state or process every record twice: "+
			"stop the other (a killed one leaves after %v), give this input a consumer_group of its own, "+
			"or let both share the work with store = \"kafka\"", g.group, g.holder(ctx, client), groupTimeout))
	} else if err != nil {
		return fmt.Errorf("joining group %s: %w", g.group, err)
	}
	return nil
}

// keep holds the membership and copies acknowledged offsets, until that fails or ctx ends.
func (g *group) keep(ctx context.Context, client *kgo.Client, topics []topic) error {
	for tick := time.Tick(keepEvery); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return ctx.Err()
		}
		err := g.heartbeat(ctx, client)
		switch {
		case errors.Is(err, kerr.FencedInstanceID):
			// With a new identity the next run is refused as a stranger, and does not throw the clone out in turn.
			if g.member = ""; g.renew != nil {
				if _, err := g.renew(ctx); err != nil {
					g.log.Warn("the next run will take the consumer group back", "error", err)
				}
			}
			return stream.Fatal(fmt.Errorf("another process with a copy of this state has taken over consumer group "+
				"%s; run one only, or give each a state folder and a consumer_group of its own", g.group))
		case isAny(err, kerr.RebalanceInProgress, kerr.UnknownMemberID, kerr.IllegalGeneration):
			if err := g.join(ctx, client, topics); err != nil {
				return err
			}
		case err != nil:
			return fmt.Errorf("staying in group %s: %w", g.group, err)
		}
		// Only lag tools depend on the copy, so reading goes on without it.
		err = g.mirror(ctx, client)
		if err != nil && !g.warned && ctx.Err() == nil {
			g.log.Warn("could not copy offsets to the consumer group", "group", g.group, "error", err)
		}
		g.warned = err != nil
	}
}

// mirror commits the acknowledged offsets, if they have changed.
func (g *group) mirror(ctx context.Context, client *kgo.Client) error {
	acked := g.acked.Load()
	if acked == g.mirrored {
		return nil
	}
	at, err := decodePosition(*acked)
	if err != nil {
		return err
	}
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.MemberID, req.InstanceID, req.Generation = g.group, g.member, &g.instance, g.generation
	for _, t := range at {
		if !slices.Contains(g.topics, t.name) {
			continue
		}
		committed := kmsg.OffsetCommitRequestTopic{Topic: t.name, TopicID: t.id}
		for i, c := range t.cursors {
			p := kmsg.NewOffsetCommitRequestTopicPartition()
			p.Partition, p.Offset, p.LeaderEpoch, p.Metadata = int32(i), c.offset, c.epoch, &g.instance
			committed.Partitions = append(committed.Partitions, p)
		}
		req.Topics = append(req.Topics, committed)
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	if err == nil {
		g.mirrored = acked
	}
	return err
}

// leave copies the last offsets and frees the group for another store.
func (g *group) leave(ctx context.Context, client *kgo.Client) error {
	if g.member == "" {
		return nil
	}
	return cmp.Or(g.mirror(ctx, client), g.vacate(ctx, client))
}
