package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	// ErrExpelled says that the group has gone on without the member, which joins again as a new one.
	ErrExpelled = errors.New("this host was silent for longer than session_timeout")
	// ErrReplaced says that another process of the same instance has joined since the member did.
	ErrReplaced = errors.New("another process has taken this one's place")
)

// MemberConfig describes a static member of a consumer group.
//
// The coordinator admits only members that share a protocol, so it refuses strangers without disturbing the rest.
// It replaces a member of the same instance at once, so a restart does not wait.
type MemberConfig struct {
	Group, Instance, Protocol string
	Topics                    []string
	// Session is how long the member may be silent, and Rebalance how long a join waits for the others.
	Session, Rebalance, Heartbeat time.Duration
	// Reports says that each join waits for a report. Without it the reports are empty.
	Reports bool
	// Assign runs in the group's leader, on a goroutine of its own. It makes a plan from all members' reports,
	// and says which partition numbers each has in it, for lag tools to show.
	Assign func(reports [][]byte) (plan []byte, owned [][]int, err error)
}

// A Member is kept in its group by franz-go, which heartbeats and joins again as needed. It fetches no records.
type Member struct {
	MemberConfig
	client *kgo.Client
	ctx    context.Context
	cancel context.CancelFunc
	events chan GroupEvent
	heard  atomic.Pointer[time.Time]
	// Only the balancer uses these. joined says that it has had a plan under its present member ID.
	joined bool
	plan   []byte
}

// A GroupEvent is a request for a report, an error, or else a new plan.
type GroupEvent struct {
	// Report must be sent the data with which the member is about to join. That does not block.
	Report chan<- []byte
	// After Err the member tries to join again.
	Err  error
	Plan []byte
}

// Join starts a member. It waits at each event until that is received. Close must follow.
func (c *Cluster) Join(cfg MemberConfig) (m *Member, err error) {
	m = &Member{MemberConfig: cfg, events: make(chan GroupEvent)}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.heard.Store(new(time.Now()))
	b := balancer{m}
	m.client, err = c.NewClient(
		kgo.WithContext(m.ctx), kgo.WithHooks(b), kgo.Balancers(b), kgo.OnPartitionsAssigned(b.assigned),
		kgo.ConsumerGroup(cfg.Group), kgo.InstanceID(cfg.Instance), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(cfg.Session), kgo.RebalanceTimeout(cfg.Rebalance), kgo.HeartbeatInterval(cfg.Heartbeat))
	if err != nil {
		return nil, err
	}
	m.client.AddConsumeTopics(cfg.Topics...)
	return m, nil
}

// id is "" until the coordinator has given the member one.
func (m *Member) id() string {
	id, _ := m.client.GroupMetadata()
	return id
}

// Events has what happens to the member, in order.
func (m *Member) Events() <-chan GroupEvent { return m.events }

// Silence is the time since the coordinator last answered a heartbeat or gave a plan.
func (m *Member) Silence() time.Duration { return time.Since(*m.heard.Load()) }

// Rejoin starts a rebalance, so that the leader gets a new report.
func (m *Member) Rejoin() { m.client.ForceRebalance() }

// Confirm asks the coordinator whether the last plan still holds. franz-go reports only the heartbeats that fail.
func (m *Member) Confirm(ctx context.Context) bool {
	req := kmsg.NewPtrHeartbeatRequest()
	req.Group, req.InstanceID = m.Group, &m.Instance
	req.MemberID, req.Generation = m.client.GroupMetadata()
	resp, err := req.RequestWith(ctx, m.client)
	return err == nil && resp.ErrorCode == 0
}

// Holder describes whoever else is in the group.
func (m *Member) Holder(ctx context.Context) string {
	described, _ := kadm.NewClient(m.client).DescribeGroups(ctx, m.Group)
	if d := described[m.Group]; len(d.Members) > 0 {
		return fmt.Sprintf("another consumer (client %q at %s, protocol %q)",
			d.Members[0].ClientID, strings.TrimPrefix(d.Members[0].ClientHost, "/"), d.Protocol)
	}
	return "another consumer"
}

// Leave frees the member's place at once, which franz-go does not do for a static member.
// The request names the member ID, so it cannot remove a process that has replaced this one.
func (m *Member) Leave(ctx context.Context) error {
	req := kmsg.NewPtrLeaveGroupRequest()
	if req.MemberID = m.id(); req.MemberID == "" {
		return nil
	}
	req.Group, req.Members = m.Group, []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID, InstanceID: &m.Instance}}
	resp, err := req.RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

// Close ends the connections. Without Leave, the member's place is kept until its session ends.
func (m *Member) Close() {
	m.cancel()
	m.client.Close()
}
