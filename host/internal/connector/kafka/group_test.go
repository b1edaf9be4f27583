package kafka

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestOnlyAcknowledgedOffsetsReachTheGroup(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic, group := k.Topic(t, 1), rig.UniqueName("group")
	admin := kadm.NewClient(client(t, k))
	mirrored := func() int64 {
		offsets, err := admin.FetchOffsets(patient(t), group)
		must.OK(t, err)
		return offsets[topic][0].At
	}
	produce(t, k, topic, 0, "a", "b")
	in := startInput(t, k, newStore(), topic, "consumer_group: "+group)
	in.take(2)
	eventually(t, "the group has offset 2", func() bool { return mirrored() == 2 })

	produce(t, k, topic, 0, "c")
	in.take(1)
	produce(t, k, topic, 0, "never acknowledged")
	_, err := in.Read(patient(t))
	must.OK(t, err)
	in.stop()
	if got := mirrored(); got != 3 {
		t.Fatalf("after Close the group has offset %d, want 3", got)
	}
}

func TestTheStoreWinsOverTheGroupAndTheGroupOverStartOffset(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic, group := k.Topic(t, 1), "consumer_group: "+rig.UniqueName("group")
	strict := startInput(t, k, newStore(), topic, group, "start_offset: committed")
	must.Fail(t, strict.fatal(), "has no offset")
	strict.stop()

	produce(t, k, topic, 0, "1")
	first := startInput(t, k, newStore(), topic, group)
	first.take(1)
	first.stop()
	produce(t, k, topic, 0, "2")
	second := startInput(t, k, newStore(), topic, group, "start_offset: latest")
	must.Equal(t, payloads(second.take(1)), []string{"2"})
	second.stop()
	must.Equal(t, payloads(startInput(t, k, first.store, topic, group).take(1)), []string{"2"})
}

func TestASecondHostIsRefused(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic, group := k.Topic(t, 2), "consumer_group: "+rig.UniqueName("group")
	first := startInput(t, k, newStore(), topic, group, "client_id: press-1")
	first.connect()
	second := startInput(t, k, newStore(), topic, group)
	must.Fail(t, second.fatal(), "in use", "press-1", "consumer_group of its own")
	second.stop()

	produce(t, k, topic, 0, "a")
	produce(t, k, topic, 1, "b")
	first.take(2)
	first.stop()
	startInput(t, k, second.store, topic, group).connect()
}

func TestARestartTakesOverAtOnce(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic, group := k.Topic(t, 1), "consumer_group: "+rig.UniqueName("group")
	in := startInput(t, k, newStore(), topic, group)
	in.connect()
	in.kill()
	killed := time.Now()
	// Each of these would have to outwait the dead member.
	for range 3 {
		in = startInput(t, k, in.store, topic, group)
		in.connect()
		in.kill()
	}
	if waited := time.Since(killed); waited >= groupTimeout {
		t.Fatalf("waited %v", waited)
	}
	must.Fail(t, startInput(t, k, newStore(), topic, group).fatal(), "in use")
}

func TestACopyOfTheStoreStopsTheOriginal(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic, group := k.Topic(t, 1), "consumer_group: "+rig.UniqueName("group")
	original := startInput(t, k, newStore(), topic, group)
	original.connect()
	copied := startInput(t, k, original.store, topic, group)
	copied.connect()
	must.Fail(t, original.failure(), "a copy of this state")
	original.stop()
	produce(t, k, topic, 0, "a")
	must.Equal(t, payloads(copied.take(1)), []string{"a"})
}

// nextEvent answers the member's requests for a report, and returns the event after them.
func nextEvent(t *testing.T, m *Member) GroupEvent {
	t.Helper()
	for ctx := patient(t); ; {
		select {
		case event := <-m.Events():
			if event.Report == nil {
				return event
			}
			event.Report <- nil
		case <-ctx.Done():
			t.Fatal("nothing happened to the member")
		}
	}
}

func startMember(t *testing.T, k *rig.Kafka, topic string) *Member {
	c := Cluster{seeds: k.Addrs, Timeout: 10 * time.Second}
	m := must.Get(c.Join(MemberConfig{
		Group: "g", Instance: "a", Protocol: "p", Topics: []string{topic}, Reports: true,
		Session: time.Minute, Rebalance: time.Minute, Heartbeat: 50 * time.Millisecond,
		Assign: func([][]byte) ([]byte, [][]int, error) { return []byte("plan"), [][]int{{0}}, nil },
	}))(t)
	t.Cleanup(m.Close)
	return m
}

func TestOnlyAMemberThatHasJoinedTakesAFenceForAnotherProcess(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	topic := k.Topic(t, 1)
	// The coordinator moves before it has stored the new member.
	k.Fake.ControlKey(kmsg.SyncGroup.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.SyncGroupResponse)
		resp.ErrorCode = kerr.FencedInstanceID.Code
		return resp, nil, true
	})
	must.Equal(t, nextEvent(t, startMember(t, k, topic)).Err, error(kerr.FencedInstanceID))
	m := startMember(t, k, topic)
	must.Equal(t, nextEvent(t, m), GroupEvent{Plan: []byte("plan")})
	must.Equal(t, m.Confirm(patient(t)), true)
	must.Equal(t, nextEvent(t, startMember(t, k, topic)), GroupEvent{Plan: []byte("plan")})
	must.Equal(t, m.Confirm(patient(t)), false)
	must.Fail(t, nextEvent(t, m).Err, "another process has taken this one's place")
}

func TestAMemberThatIsRemovedAsItRejoinsIsToldSo(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	m := startMember(t, k, k.Topic(t, 1))
	must.OK(t, nextEvent(t, m).Err)
	m.Rejoin()
	asked := <-m.Events()
	must.OK(t, m.Leave(patient(t)))
	asked.Report <- nil
	must.Equal(t, nextEvent(t, m).Err, ErrExpelled)
	must.Equal(t, nextEvent(t, m), GroupEvent{Plan: []byte("plan")})
}
