package kafka

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestACrashBetweenCommitAndTrim(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic, store := k.Topic(t, 1), newStore()
	out, _ := openOutput(t, k, store, topic)
	write(t, out, outgoing(1, 5))

	out, through := openOutput(t, k, store, topic)
	if through != 5 {
		t.Fatalf("Open says through %d, want 5", through)
	}
	write(t, out, outgoing(4, 8))
	must.Equal(t, values(committed(t, k, topic)), numbers(1, 8))
	if _, through := openOutput(t, k, newStore(), topic); through != 0 {
		t.Fatalf("another store starts at %d", through)
	}
}

func TestACrashBeforeTheCommit(t *testing.T) {
	rig.EachKindOfTransaction(t, func(t *testing.T, k *rig.Kafka) {
		topic, store := k.Topic(t, 1), newStore()
		out, _ := openOutput(t, k, store, topic)
		write(t, out, outgoing(1, 2))
		// The records and the mark arrive, and the end of the transaction never does.
		fault := k.Fake.Fault(kfake.Fault{
			Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.TransactionalIDAuthorizationFailed, Count: -1,
		})
		_, err := out.Write(patient(t), outgoing(3, 5))
		must.Fail(t, err, "committing", "transactions = false")
		fault.Remove()

		out, through := openOutput(t, k, store, topic)
		if through != 2 {
			t.Fatalf("Open says through %d, want 2", through)
		}
		write(t, out, outgoing(3, 6))
		must.Equal(t, values(committed(t, k, topic)), numbers(1, 6))
		must.Equal(t, payloads(startInput(t, k, newStore(), topic, "consumer_group: g").take(6)), numbers(1, 6))
	})
}

func TestRecordsAreNotCommittedWithoutTheirMark(t *testing.T) {
	rig.EachKindOfTransaction(t, func(t *testing.T, k *rig.Kafka) {
		topic := k.Topic(t, 1)
		out, _ := openOutput(t, k, newStore(), topic)
		k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Err: kerr.GroupAuthorizationFailed})
		_, err := out.Write(patient(t), outgoing(1, 3))
		must.Fail(t, err, "marking progress", "ACLs")
		must.Equal(t, values(committed(t, k, topic)), nil)
	})
}

func TestABusyCoordinatorIsWaitedFor(t *testing.T) {
	rig.EachKindOfTransaction(t, func(t *testing.T, k *rig.Kafka) {
		topic := k.Topic(t, 1)
		out, _ := openOutput(t, k, newStore(), topic)
		for _, key := range []kmsg.Key{
			kmsg.AddOffsetsToTxn, kmsg.AddPartitionsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn,
		} {
			k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: kerr.ConcurrentTransactions, Count: 3})
		}
		write(t, out, outgoing(1, 3))
		must.Equal(t, values(committed(t, k, topic)), numbers(1, 3))
	})
}

func TestTheAnswerToACommitIsLost(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Proxied: true})
	topic, store := k.Topic(t, 1), newStore()
	out, _ := openOutput(t, k, store, topic)
	ctx, giveUp := context.WithCancel(patient(t))
	defer giveUp()
	k.Fake.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.DropControl()
		k.Proxy.Refuse()
		time.AfterFunc(100*time.Millisecond, giveUp)
		return nil, nil, false // the broker goes on to commit
	})
	if progress, err := out.Write(ctx, outgoing(1, 3)); err == nil || progress.Through != 0 {
		t.Fatalf("got %+v and %v", progress, err)
	}
	k.Proxy.Resume()
	progress, err := out.Open(patient(t), store)
	if err != nil || progress.Through != 3 {
		t.Fatalf("Open gave %+v and %v, want through 3", progress, err)
	}
	must.Equal(t, values(committed(t, k, topic)), numbers(1, 3))
}

// copyOf returns the store with one more run, whose records follow a Seq.
func copyOf(store stream.Resume, run string, after uint64) stream.Resume {
	store.Runs = append(slices.Clone(store.Runs), stream.Run{ID: run, After: after})
	return store
}

func TestACopyThatIsFencedTakesANewNameAndLeavesTheOtherAlone(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic, image := k.Topic(t, 1), copyOf(newStore(), "image", 0)
	a, b := copyOf(image, "a", 2), copyOf(image, "b", 2)
	first, _ := openOutput(t, k, a, topic)
	second, _ := openOutput(t, k, b, topic)
	write(t, second, outgoing(1, 2))
	write(t, second, outgoing(3, 4))

	if _, err := first.Write(patient(t), outgoing(1, 2)); err == nil || errors.As(err, new(*stream.Refusal)) {
		t.Fatalf("the fenced process got %v", err)
	}
	// The backlog that both have is in Kafka, but its own 3 and 4 are not.
	progress, err := first.Open(patient(t), a)
	if must.OK(t, err); progress.Through != 2 {
		t.Fatalf("Open says through %d, want 2", progress.Through)
	}
	write(t, first, outgoing(3, 5))
	write(t, second, outgoing(5, 6))
	must.Equal(t, values(committed(t, k, topic)), []string{"1", "2", "3", "4", "3", "4", "5", "5", "6"})

	// Both crash before they trim.
	a.Position = progress.Position
	_, throughA := openOutput(t, k, copyOf(a, "a2", 5), topic)
	_, throughB := openOutput(t, k, copyOf(b, "b2", 6), topic)
	must.Equal(t, []uint64{throughA, throughB}, []uint64{5, 6})
}

func TestAMarkOfVersion1StillPreventsRepeats(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic, store := k.Topic(t, 1), copyOf(newStore(), "upgraded", 9)
	store.Position = must.Read(t, "testdata/output-position-v1")
	var old kadm.Offsets
	old.Add(kadm.Offset{Topic: topic, At: 7, LeaderEpoch: -1, Metadata: "1 7 ABCDEFGH2345"})
	must.OK(t, kadm.NewClient(client(t, k)).CommitAllOffsets(patient(t), ownerName(store.StoreID, "node"), old))
	env, log := newEnv()
	progress, err := newTestOutput(t, k, env, topic).Open(patient(t), store)
	if must.OK(t, err); progress.Through != 7 || strings.Contains(log.String(), "WARN") {
		t.Fatalf("Open says through %d, and %s", progress.Through, log)
	}
}

func TestAnExpiredMarkIsReported(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	topic, store := k.Topic(t, 1), newStore()
	out, _ := openOutput(t, k, store, topic)
	store.Position = write(t, out, outgoing(1, 2)).Position
	warns := func() bool {
		env, log := newEnv()
		_, err := newTestOutput(t, k, env, topic).Open(patient(t), store)
		must.OK(t, err)
		return strings.Contains(log.String(), "may be written again")
	}
	before := warns()
	_, err := kadm.NewClient(client(t, k)).DeleteGroup(patient(t), ownerName(store.StoreID, "node"))
	must.OK(t, err)
	must.Equal(t, []bool{before, warns()}, []bool{false, true})
}
