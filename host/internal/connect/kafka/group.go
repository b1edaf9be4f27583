package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/host/internal/stream"
)

const (
	// groupTimeout is how long a host that died keeps other stores out of its group.
	groupTimeout = 30 * time.Second
	// joinTimeout covers the pause that brokers make before the first member joins.
	joinTimeout = 10 * time.Second
	// keepEvery is the time between heartbeats, and the least between copies of the offsets.
	keepEvery = 2 * time.Second
)

// A group is an input's sole membership of a consumer group.
//
// The owner's name is both the assignment protocol and the instance ID. The coordinator admits
// only members that share a protocol, so it refuses any other store without disturbing this
// one; and it replaces a member of the same instance at once, so a restart does not wait.
type group struct {
	name, owner string
	topics      []string
	log         *slog.Logger
	// acked is the last encoded position that is safe in the store.
	acked atomic.Pointer[[]byte]

	// One goroutine at a time uses these.
	member     string
	generation int32
	mirrored   *[]byte
	warned     bool
}

func newGroup(name, owner string, topics []string, log *slog.Logger) *group {
	return &group{name: name, owner: owner, topics: topics, log: log}
}

// join enters the group and assigns itself every partition, which lag tools then show.
func (g *group) join(ctx context.Context, client *kgo.Client, topics []topic) error {
	subscription := kmsg.ConsumerMemberMetadata{Topics: g.topics}
	var assignment kmsg.ConsumerMemberAssignment
	for _, t := range topics {
		assigned := kmsg.ConsumerMemberAssignmentTopic{Topic: t.name}
		for i := range t.leaders {
			assigned.Partitions = append(assigned.Partitions, int32(i))
		}
		assignment.Topics = append(assignment.Topics, assigned)
	}
	attempt := func() error {
		join := kmsg.NewPtrJoinGroupRequest()
		join.Group, join.MemberID, join.InstanceID, join.ProtocolType = g.name, g.member, &g.owner, "consumer"
		join.SessionTimeoutMillis, join.RebalanceTimeoutMillis = int32(groupTimeout.Milliseconds()), int32(joinTimeout.Milliseconds())
		join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: g.owner, Metadata: subscription.AppendTo(nil)}}
		joined, err := join.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		switch err := kerr.ErrorForCode(joined.ErrorCode); {
		case errors.Is(err, kerr.MemberIDRequired):
			g.member = joined.MemberID
			return kerr.RebalanceInProgress
		case errors.Is(err, kerr.UnknownMemberID) && g.member != "":
			g.member = ""
			return kerr.RebalanceInProgress
		case err != nil:
			return err
		}
		g.member, g.generation = joined.MemberID, joined.Generation

		sync := kmsg.NewPtrSyncGroupRequest()
		sync.Group, sync.MemberID, sync.InstanceID, sync.Generation = g.name, g.member, &g.owner, g.generation
		sync.ProtocolType, sync.Protocol = &join.ProtocolType, &g.owner
		sync.GroupAssignment = []kmsg.SyncGroupRequestGroupAssignment{{MemberID: g.member, MemberAssignment: assignment.AppendTo(nil)}}
		synced, err := sync.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(synced.ErrorCode)
	}
	// A join whose answer is lost leaves the coordinator with a newer member ID than ours, and
	// using the old one would look like being replaced. So every join starts without one.
	g.member = ""
	err := persist(ctx, attempt)
	if errors.Is(err, kerr.InconsistentGroupProtocol) {
		return stream.Fatal(fmt.Errorf("consumer group %s is in use by %s; state is local to each host, so sharing a group would split a key's state or process every record twice: "+
			"stop the other (a killed one leaves after %v), or give this input a consumer_group of its own", g.name, g.holder(ctx, client), groupTimeout))
	} else if err != nil {
		return fmt.Errorf("joining group %s: %w", g.name, err)
	}
	return nil
}

func (g *group) holder(ctx context.Context, client *kgo.Client) string {
	described, _ := kadm.NewClient(client).DescribeGroups(ctx, g.name)
	if d := described[g.name]; len(d.Members) > 0 {
		return fmt.Sprintf("another consumer (client %q at %s, protocol %q)", d.Members[0].ClientID, strings.TrimPrefix(d.Members[0].ClientHost, "/"), d.Protocol)
	}
	return "another consumer"
}

// keep holds the membership and copies acknowledged offsets, until that fails or ctx ends.
func (g *group) keep(ctx context.Context, client *kgo.Client, topics []topic) error {
	for tick := time.Tick(keepEvery); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return ctx.Err()
		}
		beat := kmsg.NewPtrHeartbeatRequest()
		beat.Group, beat.MemberID, beat.InstanceID, beat.Generation = g.name, g.member, &g.owner, g.generation
		resp, err := beat.RequestWith(ctx, client)
		if err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		switch {
		case errors.Is(err, kerr.FencedInstanceID):
			g.member = ""
			return stream.Fatal(fmt.Errorf("another process with a copy of this state has taken over consumer group %s; run one only, or give each a state folder and a consumer_group of its own", g.name))
		case isAny(err, kerr.RebalanceInProgress, kerr.UnknownMemberID, kerr.IllegalGeneration):
			if err := g.join(ctx, client, topics); err != nil {
				return err
			}
		case err != nil:
			return fmt.Errorf("staying in group %s: %w", g.name, err)
		}
		// Only lag tools depend on the copy, so reading goes on without it.
		err = g.mirror(ctx, client)
		if err != nil && !g.warned && ctx.Err() == nil {
			g.log.Warn("could not copy offsets to the consumer group", "group", g.name, "error", err)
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
	req.Group, req.MemberID, req.InstanceID, req.Generation = g.name, g.member, &g.owner, g.generation
	for _, t := range at {
		if !slices.Contains(g.topics, t.name) {
			continue
		}
		committed := kmsg.OffsetCommitRequestTopic{Topic: t.name, TopicID: t.id}
		for i, c := range t.cursors {
			p := kmsg.NewOffsetCommitRequestTopicPartition()
			p.Partition, p.Offset, p.LeaderEpoch, p.Metadata = int32(i), c.offset, c.epoch, &g.owner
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

// committed returns the group's offsets for the partitions that have one.
func (g *group) committed(ctx context.Context, admin *kadm.Client, topic string) (map[int32]int64, error) {
	fetched, err := admin.FetchOffsets(ctx, g.name)
	if err = cmp.Or(err, fetched.Error()); err != nil {
		return nil, fmt.Errorf("reading the offsets of group %s: %w", g.name, err)
	}
	offsets := map[int32]int64{}
	for partition, o := range fetched[topic] {
		if o.At >= 0 {
			offsets[partition] = o.At
		}
	}
	if len(offsets) > 0 {
		g.log.Warn("starting from the consumer group's offsets, without the state of whoever read up to them", "group", g.name, "topic", topic)
	}
	return offsets, nil
}

// leave copies the last offsets and frees the group for another store.
func (g *group) leave(ctx context.Context, client *kgo.Client) error {
	if g.member == "" {
		return nil
	}
	mirrorErr := g.mirror(ctx, client)
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group, req.MemberID = g.name, g.member
	req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: g.member, InstanceID: &g.owner}}
	resp, err := req.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	return cmp.Or(mirrorErr, err)
}
