package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A seat is one static member's place in a consumer group. One goroutine at a time uses it.
//
// The coordinator admits only members that share a protocol, so it refuses strangers without
// disturbing the rest; and it replaces a member of the same instance at once, so a restart does not wait.
type seat struct {
	group, instance, protocol string
	// session is how long the member may be silent, and rebalance how long a join waits for the others.
	session, rebalance time.Duration

	member     string
	generation int32
}

type assigner func([]kmsg.JoinGroupResponseMember) ([]kmsg.SyncGroupRequestGroupAssignment, error)

// take joins the group and returns this member's assignment. It calls assign if the member leads.
func (s *seat) take(
	ctx context.Context, client *kgo.Client, wish kmsg.ConsumerMemberMetadata, assign assigner,
) (assignment []byte, err error) {
	err = persist(ctx, func() error {
		join := kmsg.NewPtrJoinGroupRequest()
		join.Group, join.MemberID, join.InstanceID, join.ProtocolType = s.group, s.member, &s.instance, "consumer"
		join.SessionTimeoutMillis, join.RebalanceTimeoutMillis = int32(s.session.Milliseconds()),
			int32(s.rebalance.Milliseconds())
		join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: s.protocol, Metadata: wish.AppendTo(nil)}}
		joined, err := join.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		switch err := kerr.ErrorForCode(joined.ErrorCode); {
		case errors.Is(err, kerr.MemberIDRequired):
			s.member = joined.MemberID
			return kerr.RebalanceInProgress
		case err != nil:
			return err
		}
		s.member, s.generation = joined.MemberID, joined.Generation

		sync := kmsg.NewPtrSyncGroupRequest()
		sync.Group, sync.MemberID, sync.InstanceID, sync.Generation = s.group, s.member, &s.instance, s.generation
		sync.ProtocolType, sync.Protocol = &join.ProtocolType, &s.protocol
		if len(joined.Members) > 0 {
			if sync.GroupAssignment, err = assign(joined.Members); err != nil {
				return err
			}
		}
		synced, err := sync.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		assignment = synced.MemberAssignment
		return kerr.ErrorForCode(synced.ErrorCode)
	})
	return assignment, err
}

func (s *seat) heartbeat(ctx context.Context, client *kgo.Client) error {
	beat := kmsg.NewPtrHeartbeatRequest()
	beat.Group, beat.MemberID, beat.InstanceID, beat.Generation = s.group, s.member, &s.instance, s.generation
	resp, err := beat.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

func (s *seat) vacate(ctx context.Context, client *kgo.Client) error {
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group, req.MemberID = s.group, s.member
	req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: s.member, InstanceID: &s.instance}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

// holder describes whoever else is in the group.
func (s *seat) holder(ctx context.Context, client *kgo.Client) string {
	described, _ := kadm.NewClient(client).DescribeGroups(ctx, s.group)
	if d := described[s.group]; len(d.Members) > 0 {
		return fmt.Sprintf("another consumer (client %q at %s, protocol %q)",
			d.Members[0].ClientID, strings.TrimPrefix(d.Members[0].ClientHost, "/"), d.Protocol)
	}
	return "another consumer"
}
