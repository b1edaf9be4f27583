package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A balancer is what franz-go calls as it manages a member.
type balancer struct{ *Member }

func (b balancer) send(event GroupEvent) {
	select {
	case b.events <- event:
	case <-b.ctx.Done():
	}
}

func (b balancer) ProtocolName() string { return b.Protocol }

func (balancer) IsCooperative() bool { return false }

func (b balancer) JoinGroupMetadata(topics []string, _ map[string][]int32, _ int32) []byte {
	// franz-go drops a member ID that the coordinator no longer knows, without an error.
	if b.id() == "" && b.joined {
		b.OnGroupManageError(kerr.UnknownMemberID)
	}
	b.client.PollFetches(nil) //nolint:staticcheck // A nil context discards the queued errors without waiting.
	metadata := kmsg.ConsumerMemberMetadata{Topics: topics}
	if b.Reports {
		report := make(chan []byte, 1)
		b.send(GroupEvent{Report: report})
		select {
		case metadata.UserData = <-report:
		case <-b.ctx.Done():
		}
	}
	return metadata.AppendTo(nil)
}

func (b balancer) MemberBalancer(
	members []kmsg.JoinGroupResponseMember,
) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	group, err := kgo.NewConsumerBalancer(b, members)
	return group, group.MemberTopics(), err
}

type assignments []kmsg.SyncGroupRequestGroupAssignment

func (a assignments) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment { return a }

func (b balancer) Balance(group *kgo.ConsumerBalancer, partitions map[string]int32) kgo.IntoSyncAssignment {
	var reports [][]byte
	group.EachMember(func(_ *kmsg.JoinGroupResponseMember, metadata *kmsg.ConsumerMemberMetadata) {
		reports = append(reports, metadata.UserData)
	})
	plan, owned, err := b.Assign(reports)
	group.SetError(err)
	var all assignments
	for i, numbers := range owned {
		assignment := kmsg.ConsumerMemberAssignment{UserData: plan}
		for _, name := range b.Topics {
			t := kmsg.ConsumerMemberAssignmentTopic{Topic: name}
			for _, number := range numbers {
				if int32(number) < partitions[name] {
					t.Partitions = append(t.Partitions, int32(number))
				}
			}
			assignment.Topics = append(assignment.Topics, t)
		}
		all = append(all, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: group.Members()[i].MemberID, MemberAssignment: assignment.AppendTo(nil),
		})
	}
	return all
}

// ParseSyncAssignment keeps the plan, and gives franz-go no partitions to fetch.
func (b balancer) ParseSyncAssignment(data []byte) (map[string][]int32, error) {
	b.joined = true
	b.heard.Store(new(time.Now()))
	var assignment kmsg.ConsumerMemberAssignment
	if assignment.ReadFrom(data) != nil { // A host that died in its first rebalance leaves its successor nothing.
		return nil, kerr.RebalanceInProgress
	}
	b.plan = assignment.UserData
	return nil, nil
}

// assigned passes on the plan. By now franz-go is sending heartbeats, and allows commits.
func (b balancer) assigned(context.Context, *kgo.Client, map[string][]int32) {
	b.send(GroupEvent{Plan: b.plan})
}

func (b balancer) OnGroupManageError(err error) {
	switch {
	case errors.Is(err, kerr.IllegalGeneration), errors.Is(err, kerr.UnknownMemberID) && !b.joined:
		return // The next join mends these.
	case errors.Is(err, kerr.UnknownMemberID):
		b.joined, err = false, ErrExpelled
	case errors.Is(err, kerr.FencedInstanceID) && b.joined:
		err = ErrReplaced
	}
	b.send(GroupEvent{Err: err})
}

func (b balancer) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	if key == kmsg.Heartbeat.Int16() && e2e.Err() == nil {
		b.heard.Store(new(time.Now()))
	}
}
