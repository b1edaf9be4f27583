package channel

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func kafkaSite(t *testing.T) (*site, *rig.Kafka) {
	k := rig.StartKafka(t, rig.KafkaOptions{})
	return newSite(t, "kafka://"+k.Seeds()), k
}

func (s *site) write(out stream.Output, first uint64, payloads ...string) {
	s.Helper()
	_, err := out.Write(s.Ctx, outbox(first, payloads...))
	must.OK(s, err)
}

func TestKafkaRepeatsRunsAndTheEnd(t *testing.T) {
	s, _ := kafkaSite(t)
	first := s.output(resumeOf("first", nil))
	s.write(first, 1, "a", "b")
	s.write(first, 2, "b", "c", "END")
	in := s.input(nil)
	in.endsAfter("a", "b", "c")
	s.input(in.Store.Position).endsAfter()

	second := s.output(resumeOf("second", nil))
	s.write(second, 1, "x")
	s.write(first, 3, "c", "END")
	in = s.input(in.Store.Position)
	in.gets("x")
	s.Logged("begun anew")
	s.write(second, 2, "y", "END")
	s.write(first, 1, "a")
	in.endsAfter("y")
}

func TestKafkaStrangersAreReportedAndReadOnceListed(t *testing.T) {
	s, k := kafkaSite(t)
	a := s.output(resumeOf("a", nil), "sender: a")
	s.write(s.output(resumeOf("b", nil), "sender: b"), 1, "b1", "END")
	for _, value := range [][]byte{nil, []byte("hello"), []byte("brume/2 data")} {
		must.OK(t, k.Produce(&kgo.Record{Topic: "brume." + s.name, Value: value}))
	}
	s.write(a, 1, "a1", "END")
	in := s.input(nil, "senders: [a]")
	in.endsAfter("a1")
	s.Logged("is not among this input's senders")
	s.input(in.Store.Position, "senders: [a, b]").endsAfter("b1")
}

func TestKafkaGapsAreNeverSilent(t *testing.T) {
	stops := func(in *receiver, want ...string) {
		t.Helper()
		got, err := in.Rest()
		if must.Equal(t, got, want); !stream.IsFatal(err) || !strings.Contains(err.Error(), "accept_gaps") {
			t.Fatalf("got %v", err)
		}
	}
	s, k := kafkaSite(t)
	out, in := s.output(resumeOf("s", nil)), s.input(nil)
	s.write(out, 1, "a")
	in.gets("a")
	s.write(out, 2, "b")
	s.write(out, 3, "c")
	client, err := k.Client()
	must.OK(t, err)
	defer client.Close()
	var retention kadm.Offsets
	retention.AddOffset("brume."+s.name, 0, 2, -1)
	_, err = kadm.NewClient(client).DeleteRecords(s.Ctx, retention)
	must.OK(t, err)
	stops(s.input(in.Store.Position))
	s.input(in.Store.Position, "accept_gaps: true").gets("c")
	s.Logged("missing_from=2 missing_through=2")

	// A new receiver says what it missed. A hole that the offsets do not show stops it at every start.
	s.write(out, 5, "e")
	in = s.input(nil)
	stops(in, "c")
	s.Logged("missing_from=1 missing_through=2")
	stops(s.input(in.Store.Position))
}

func TestKafkaARecordTooLargeLeavesNoGap(t *testing.T) {
	s, k := kafkaSite(t)
	must.OK(t, k.CreateTopic("brume."+s.name, 1, "max.message.bytes=2000"))
	var huge string
	for range 300 {
		huge += rand.Text()
	}
	progress, err := s.output(resumeOf("s", nil)).Write(s.Ctx, outbox(1, "a", "b", huge, "c"))
	if refusal, ok := errors.AsType[*stream.Refusal](err); !ok || refusal.Seq != 3 || progress.Through != 2 {
		t.Fatalf("got %+v, %v", progress, err)
	}
	s.write(s.output(resumeOf("s", progress.Position)), 4, "c", "END")
	s.input(nil).endsAfter("a", "b", "c")
}

func TestKafkaLogin(t *testing.T) {
	k := rig.StartKafka(t, rig.KafkaOptions{
		Fake: []kfake.Opt{kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "me", "hunter2")},
	})
	s := newSite(t, "kafka://"+k.Seeds())
	login := []string{"user: me", "password: hunter2", "sasl_mechanism: SCRAM-SHA-256"}
	s.write(s.output(resumeOf("s", nil), login...), 1, "a", "END")
	s.input(nil, login...).endsAfter("a")
}

func TestKafkaMaxVersion(t *testing.T) {
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	k.Fake.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		if newest, _ := kversion.V2_3_0().LookupMaxKeyVersion(req.Key()); req.GetVersion() > newest {
			t.Errorf("%s has version %d", kmsg.NameForKey(req.Key()), req.GetVersion())
		}
		return nil, nil, false
	})
	s := newSite(t, "kafka://"+k.Seeds())
	s.write(s.output(resumeOf("s", nil), `max_version: "2.3"`), 1, "a", "END")
	s.input(nil, `max_version: "2.3"`).endsAfter("a")
}

func TestKafkaTopicIsReadAgainAfterMoreRunsThanAreRemembered(t *testing.T) {
	s, _ := kafkaSite(t)
	s.write(s.output(resumeOf("b", nil), "sender: b"), 1, "b1", "END")
	resume, want := resumeOf("a", nil), padded(maxRuns+2, 0)
	for i, payload := range want {
		resume.Runs = append(resume.Runs, stream.Run{ID: "run" + payload, After: uint64(i)})
		out := s.output(resume, "sender: a")
		if i > 0 { // The run before was killed before it had trimmed.
			s.write(out, uint64(i), want[i-1])
		}
		s.write(out, uint64(i+1), payload)
	}
	s.write(s.output(resume, "sender: a"), uint64(len(want)+1), "END")
	in := s.input(nil, "senders: [a]")
	in.endsAfter(want...)
	s.input(in.Store.Position, "senders: [a, b]").endsAfter("b1")
	if log := s.Logs.String(); strings.Contains(log, "anew") || strings.Contains(log, "older copy") ||
		strings.Contains(log, "oldest") {
		t.Error(log)
	}
}

func TestKafkaGapBetweenTwoRunsStopsTheInput(t *testing.T) {
	s, _ := kafkaSite(t)
	resume := resumeOf("s", nil)
	resume.Runs = stream.Runs{{ID: "first"}, {ID: "second", After: 2}}
	out := s.output(resume)
	s.write(out, 1, "a")
	s.write(out, 3, "c")
	got, err := s.input(nil).Rest()
	if must.Equal(t, got, []string{"a"}); !stream.IsFatal(err) || !strings.Contains(err.Error(), "records 2 to 2") {
		t.Fatalf("got %v", err)
	}
}
