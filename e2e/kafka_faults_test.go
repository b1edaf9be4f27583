package e2e

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/internal/rig"
)

const (
	toKafka = "[output.cloud]\nfrom = [\"in\"]\n" +
		"kafka = { seed_brokers = [\"${KAFKA}\"], topic = \"${TOPIC}\", timeout = \"${TIMEOUT:-10s}\" }\n"
	stdinToKafka = "[input.in]\nstdin = {}\n" + toKafka
	// stateInKafka needs a topic ${SOURCE}.
	stateInKafka = "[state]\nstore = \"kafka\"\n[input.in]\n" +
		"kafka = { seed_brokers = [\"${KAFKA}\"], topics = [\"${SOURCE}\"] }\n" + toKafka
)

// copiesWithStateInKafka runs stateInKafka until it has copied one more record, which makes n.
func (s *site) copiesWithStateInKafka(k *rig.Kafka, topic string, n int) *process {
	s.t.Helper()
	if n == 1 {
		s.must(k.Fake.CreateTopic("source", 1, nil))
		s.setenv("SOURCE", "source")
		s.write("p.toml", stateInKafka)
	}
	s.must(k.Produce(&kgo.Record{
		Topic: "source", Value: []byte(strconv.Itoa(n)), Timestamp: time.Now().Add(-24 * time.Hour),
	}))
	p := s.start("run", "p.toml")
	p.until("the record", func() bool { return len(s.committedValues(k, topic)) == n })
	return p.stop()
}

func TestCommitsThatKafkaLosesAreSentAgainOrCounted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	k, topic := s.kafka(rig.KafkaOptions{Fake: []kfake.Opt{kfake.DataDir(s.path("broker"))}}, 1)
	copyData := func(from, to string) {
		k.Stop()
		s.copyFolder(from, to)
		s.must(k.Start())
	}
	s.write("p.toml", stdinToKafka)
	pipe, feed, err := os.Pipe()
	s.must(err)
	defer pipe.Close()
	defer feed.Close()
	cmd := s.command(brume, "run", "--state", "kept", "p.toml")
	cmd.Stdin = pipe
	p := s.launch(cmd)
	send := func(from, to int) {
		_, err := io.WriteString(feed, asLines(numbers(from, to)))
		s.must(err)
		p.until("the records", func() bool { return slices.Contains(s.committedValues(k, topic), numbers(to, to)[0]) })
	}
	send(1, 10)
	copyData("broker", "flushed")
	send(11, 20)
	send(21, 21) // So Brume has heard that 20 is committed.
	copyData("flushed", "broker")
	send(22, 30)
	s.must(feed.Close())
	sameLines(t, s.committedValues(k, topic), numbers(1, 30))
	p.exits(0).says("Kafka has lost records", "from=11", "lost=0")

	// Now the power cut takes Brume as well.
	copyData("flushed", "broker")
	s.stdin = asLines(numbers(31, 32))
	s.run(3, "run", "--state", "kept", "p.toml").says("from=11 through=30 records=20 sent_again=0 lost=20",
		"20 lost by the receiver")
	s.stdin = asLines(numbers(33, 33))
	s.run(0, "run", "--state", "kept", "p.toml").neverSaid("lost")
	sameLines(t, s.committedValues(k, topic), append(numbers(1, 10), numbers(31, 33)...))
}

func TestALostAnswerToATopicsFirstCommitRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	k, topic := s.kafka(rig.KafkaOptions{Proxied: true}, 1)
	var pending atomic.Int32
	k.Fake.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.DropControl()
		k.Proxy.Refuse()
		pending.Store(3)
		return nil, nil, false // The broker goes on to commit.
	})
	// Until a group has taken in a commit, Kafka tells of it only those who name the topic and ask for stable offsets.
	k.Fake.ControlKey(kmsg.OffsetFetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.KeepControl()
		req, resp := r.(*kmsg.OffsetFetchRequest), r.ResponseKind().(*kmsg.OffsetFetchResponse)
		if pending.Load() == 0 {
			return nil, nil, false
		}
		group := kmsg.OffsetFetchResponseGroup{Group: req.Groups[0].Group}
		for _, named := range req.Groups[0].Topics {
			partition := kmsg.OffsetFetchResponseGroupTopicPartition{Offset: -1}
			if req.RequireStable {
				partition.ErrorCode = kerr.UnstableOffsetCommit.Code
				pending.Add(-1)
			}
			group.Topics = append(group.Topics, kmsg.OffsetFetchResponseGroupTopic{
				Topic: named.Topic, TopicID: named.TopicID,
				Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{partition},
			})
		}
		resp.Groups = append(resp.Groups, group)
		return resp, nil, true
	})
	s.setenv("TIMEOUT", "2s")
	// The topic depends on the record, so only the store can say where the mark went.
	s.write("p.toml", strings.Replace(stdinToKafka, "${TOPIC}", "{to}", 1))
	s.stdin = fmt.Sprintf("{\"to\":%q}\n", topic)
	p := s.start("run", "--state", "kept", "p.toml")
	p.until("the commit", func() bool { return pending.Load() > 0 })
	p.Kill()
	k.Proxy.Resume()
	s.stdin = ""
	s.run(0, "run", "--state", "kept", "p.toml")
	sameLines(t, s.committedValues(k, topic), []string{fmt.Sprintf("{\"to\":%q}", topic)})
}

func TestRecordsArriveFromAHostWhoseClockIsFast(t *testing.T) {
	t.Parallel()
	// The broker's clock is three hours behind this host's, and like Kafka 4 it allows one.
	start := func(t *testing.T) (*site, *rig.Kafka, string) {
		t.Parallel()
		s := newSite(t)
		k, topic := s.kafka(rig.KafkaOptions{Own: true}, 1)
		k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.InvalidTimestamp, Count: -1,
			When: func(req kmsg.Request) bool {
				return slices.ContainsFunc(req.(*kmsg.ProduceRequest).Topics, func(to kmsg.ProduceRequestTopic) bool {
					var batch kmsg.RecordBatch
					return batch.ReadFrom(to.Partitions[0].Records) == nil &&
						batch.MaxTimestamp > time.Now().Add(-2*time.Hour).UnixMilli()
				})
			}})
		s.stdin = asLines(numbers(1, 50))
		return s, k, topic
	}
	const cause = "this host's clock"
	t.Run("output", func(t *testing.T) {
		s, k, topic := start(t)
		s.write("p.toml", stdinToKafka)
		s.run(0, "run", "--state", "kept", "p.toml").says(cause)
		sameLines(t, s.committedValues(k, topic), numbers(1, 50))
	})
	t.Run("channel", func(t *testing.T) {
		s, k, _ := start(t)
		s.setenv("VIA", "kafka://"+k.Seeds())
		s.setenv("RUN", "run")
		s.write("site.toml", "[input.in]\nstdin = {}\n"+sendTo("in", ""))
		s.write("cloud.toml", receiveFrom("in", "")+toFile("in"))
		s.run(0, "run", "site.toml").says(cause)
		s.run(0, "run", "cloud.toml")
		sameLines(t, lines(s.read("in.jsonl")), numbers(1, 50))
	})
	t.Run("state", func(t *testing.T) {
		s, k, topic := start(t)
		s.copiesWithStateInKafka(k, topic, 1).says(cause)
	})
}

// checksTopics has a cluster answer for a new topic with the error, if any, and the explanation that check gives.
func checksTopics(k *rig.Kafka, check func(kmsg.CreateTopicsRequestTopic) (*kerr.Error, string)) {
	k.Fake.ControlKey(kmsg.CreateTopics.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.KeepControl()
		topic, resp := r.(*kmsg.CreateTopicsRequest).Topics[0], r.ResponseKind().(*kmsg.CreateTopicsResponse)
		refusal, why := check(topic)
		if refusal == nil {
			return nil, nil, false
		}
		resp.Topics = []kmsg.CreateTopicsResponseTopic{
			{Topic: topic.Topic, ErrorCode: refusal.Code, ErrorMessage: &why},
		}
		return resp, nil, true
	})
}

func addBrokers(s *site, k *rig.Kafka) {
	for node := range int32(2) {
		_, _, err := k.Fake.AddNode(node+1, 0)
		s.must(err)
	}
}

func TestAChangelogWaitsForTheClustersDefaultReplicas(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	k, topic := s.kafka(rig.KafkaOptions{Own: true}, 1)
	var allUp atomic.Bool
	const why = "Replication factor: 3 larger than available brokers: 1."
	checksTopics(k, func(topic kmsg.CreateTopicsRequestTopic) (*kerr.Error, string) {
		if topic.ReplicationFactor != 1 && !allUp.Load() {
			return kerr.InvalidReplicationFactor, why
		}
		return nil, ""
	})
	s.must(k.Fake.CreateTopic("source", 1, nil))
	s.setenv("SOURCE", "source")
	s.write("p.toml", stateInKafka)
	s.must(k.Produce(&kgo.Record{Topic: "source", Value: []byte("1")}))
	p := s.start("run", "p.toml").says("topic brume-p-changelog").neverSaid("made the topic").says(why,
		"start the cluster's other brokers")
	addBrokers(s, k)
	allUp.Store(true)
	p.until("the record", func() bool { return len(s.committedValues(k, topic)) == 1 })
	p.stop().neverSaid("too few replicas")
	if replicas := k.Fake.TopicInfo("brume-p-changelog").NumReplicas; replicas != 3 {
		t.Errorf("the changelog has %d replicas", replicas)
	}
}

func TestAChangelogWithTooFewReplicasIsReportedAtEachStart(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	k, topic := s.kafka(rig.KafkaOptions{Own: true}, 1)
	s.copiesWithStateInKafka(k, topic, 1).neverSaid("too few replicas")
	addBrokers(s, k)
	for n := 2; n <= 3; n++ {
		s.copiesWithStateInKafka(k, topic, n).says("brume-p-changelog has too few replicas", "replicas=1")
	}
}

func TestAManagedClustersLimitsAreTaken(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	k, topic := s.kafka(rig.KafkaOptions{Own: true, Brokers: 3}, 1)
	const why = "max.message.bytes must be at most 8388608"
	checksTopics(k, func(topic kmsg.CreateTopicsRequestTopic) (*kerr.Error, string) {
		for _, c := range topic.Configs {
			if size, _ := strconv.Atoi(*c.Value); c.Name == "max.message.bytes" && size > 8<<20 {
				return kerr.PolicyViolation, why
			} else if c.Name == "segment.bytes" {
				return kerr.PolicyViolation, "segment.bytes cannot be set"
			}
		}
		if topic.ReplicationFactor == 1 {
			return kerr.PolicyViolation, "Topic replication factor must be 3"
		}
		return nil, ""
	})
	s.copiesWithStateInKafka(k, topic, 1).says(why, "taken=8388608", "segment.bytes cannot be set")
	// An import makes one more topic.
	s.run(0, "state", "export", "p.toml", "p.savepoint")
	s.run(0, "state", "import", "--replace", "--as", "move", "p.toml", "p.savepoint")
	s.copiesWithStateInKafka(k, topic, 2)
}

func TestALoneBrokerWithoutATransactionLogIsExplained(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	k, topic := s.kafka(rig.KafkaOptions{Own: true}, 1)
	fault := k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.FindCoordinator}, Err: kerr.CoordinatorNotAvailable,
		Count: -1, When: func(req kmsg.Request) bool {
			return req.(*kmsg.FindCoordinatorRequest).CoordinatorType == 1
		}})
	s.setenv("TIMEOUT", "1s")
	s.write("p.toml", stdinToKafka)
	s.stdin = asLines(numbers(1, 3))
	p := s.start("run", "--state", "kept", "p.toml").says("COORDINATOR_NOT_AVAILABLE")
	if !strings.Contains(p.Stderr.String(), "transaction.state.log.replication.factor") {
		p.fatalf("no remedy is given")
	}
	fault.Remove()
	p.exits(0)
	sameLines(t, s.committedValues(k, topic), numbers(1, 3))
}

func TestAnOldRecordOutlastsRetentionWithStateInKafka(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	k, topic := s.kafka(rig.KafkaOptions{Own: true}, 1)
	s.must(k.Fake.CreateTopic("source", 1, map[string]string{"retention.ms": "-1"}))
	s.setenv("SOURCE", "source")
	s.write("p.toml", stateInKafka)
	start := time.Now().Truncate(time.Millisecond)
	s.must(k.Produce(&kgo.Record{Topic: "source", Value: []byte("1"), Timestamp: start.AddDate(0, -1, 0)}))
	p := s.start("run", "p.toml")
	got, err := k.Await(topic, 1)
	s.must(err)
	if p.stop().says("brume_time"); got[0].Timestamp.Before(start) {
		t.Errorf("the timestamp is %v", got[0].Timestamp)
	}
}
