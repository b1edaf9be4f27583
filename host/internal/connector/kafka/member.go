package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// protocol names the kind of assignment, and so keeps other consumers out of a pipeline's group.
const protocol = "brume-tasks"

var (
	// ErrRebalance says that the member must join again. It keeps what it has meanwhile.
	ErrRebalance = errors.New("the group is being rebalanced")
	// ErrExpelled says that the group has gone on without the member, so others may have its tasks.
	ErrExpelled = errors.New("this host was silent for longer than session_timeout")
	// ErrReplaced says that the group has given the member's seat to another process of the same name.
	ErrReplaced = errors.New("another process has taken this one's place")
)

// A Member is a host's place in the consumer group of a pipeline. One goroutine uses it.
type Member struct {
	seat
	shared *Shared
	seated bool
}

// An Assign makes the plan that all members get from their reports, and says which tasks each owns in it.
type Assign func(reports [][]byte) (plan []byte, owned [][]int, err error)

// NewMember does not join yet.
func (s *Shared) NewMember(host string, session time.Duration) *Member {
	return &Member{
		seat:   seat{group: s.name, instance: host, protocol: protocol, session: session, rebalance: 2 * session},
		shared: s,
	}
}

// Seated reports whether a Join has succeeded since the member was last out of the group.
// The first may take over an earlier seat, and be given its plan without the report being heard.
func (m *Member) Seated() bool { return m.seated }

// Join starts a rebalance, or takes part in one, and returns its plan.
func (m *Member) Join(ctx context.Context, report []byte, assign Assign) (plan []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, m.rebalance+joinTimeout+m.shared.timeout)
	defer cancel()
	topics := slices.Sorted(maps.Keys(m.shared.Partitions))
	wish := kmsg.ConsumerMemberMetadata{Topics: topics, UserData: report}
	given, err := m.take(ctx, m.shared.admin,
		wish, func(members []kmsg.JoinGroupResponseMember) (all []kmsg.SyncGroupRequestGroupAssignment, _ error) {
			var reports [][]byte
			for _, member := range members {
				var theirs kmsg.ConsumerMemberMetadata
				if err := theirs.ReadFrom(member.ProtocolMetadata); err != nil {
					return nil, err
				}
				reports = append(reports, theirs.UserData)
			}
			plan, owned, err := assign(reports)
			for i := range owned {
				assignment := kmsg.ConsumerMemberAssignment{Topics: m.partitionsOf(topics, owned[i]), UserData: plan}
				all = append(all, kmsg.SyncGroupRequestGroupAssignment{
					MemberID: members[i].MemberID, MemberAssignment: assignment.AppendTo(nil),
				})
			}
			return all, err
		})
	if err != nil {
		return nil, m.explain(ctx, err)
	}
	m.seated = true
	var assignment kmsg.ConsumerMemberAssignment
	if assignment.ReadFrom(given) != nil { // A host that died in its first rebalance leaves its successor nothing.
		return nil, ErrRebalance
	}
	return assignment.UserData, nil
}

// partitionsOf lists what some tasks read, for lag tools to show.
func (m *Member) partitionsOf(topics []string, tasks []int) (list []kmsg.ConsumerMemberAssignmentTopic) {
	for _, name := range topics {
		t := kmsg.ConsumerMemberAssignmentTopic{Topic: name}
		for _, task := range tasks {
			if task < m.shared.Partitions[name] {
				t.Partitions = append(t.Partitions, int32(task))
			}
		}
		list = append(list, t)
	}
	return list
}

// Heartbeat returns nil if the last plan still holds.
func (m *Member) Heartbeat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, m.shared.timeout)
	defer cancel()
	return m.explain(ctx, m.heartbeat(ctx, m.shared.admin))
}

func (m *Member) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case isAny(err, kerr.RebalanceInProgress, kerr.IllegalGeneration):
		return ErrRebalance
	case errors.Is(err, kerr.UnknownMemberID):
		m.member, m.seated = "", false
		return ErrExpelled
	case errors.Is(err, kerr.FencedInstanceID) && !m.seated:
		// An earlier try of its own has arrived late, or a new coordinator knows only the last run's seat.
		m.member = ""
	case errors.Is(err, kerr.FencedInstanceID):
		m.member = ""
		return stream.Fatal(fmt.Errorf("%w as host %q in group %s; give each its own host under [state]",
			ErrReplaced, m.instance, m.group))
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return stream.Fatal(fmt.Errorf("group %s is in use by %s; stop that, or give this pipeline another name",
			m.group, m.holder(ctx, m.shared.admin)))
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return stream.Fatal(fmt.Errorf("the brokers refuse session_timeout = %q under [state]; "+
			"keep it within their group.min.session.timeout.ms and group.max.session.timeout.ms", m.session))
	}
	return m.shared.explain(fmt.Errorf("staying in group %s: %w", m.group, err))
}

// Leave lets the others take this host's tasks without waiting for it.
func (m *Member) Leave(ctx context.Context) error {
	if m.member == "" {
		return nil
	}
	return m.shared.explain(m.vacate(ctx, m.shared.admin))
}
