package kafka

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

const day = 24 * time.Hour

func aged(ages ...time.Duration) []stream.Outgoing {
	records := outgoing(1, len(ages))
	for i, age := range ages {
		records[i].Time = time.Now().Add(-age).Truncate(time.Millisecond).UnixNano()
	}
	return records
}

// restamped says of each record in a topic whether its timestamp is from after a time.
func restamped(t *testing.T, k *rig.Kafka, topic string, after time.Time) (all []bool) {
	t.Helper()
	for _, r := range committed(t, k, topic) {
		all = append(all, r.Timestamp.UnixMilli() >= after.UnixMilli())
	}
	return all
}

func TestRecordsThatRetentionWouldSoonDeleteGetTheTimeOfWriting(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	for setting, want := range map[string][]bool{
		"retention.ms=604800000": {false, false, true, true},
		"retention.ms=3600000":   {false, true, true, true},
		"retention.ms=-1":        {false, false, false, false},
		"cleanup.policy=compact": {false, false, false, false},
	} {
		t.Run(setting, func(t *testing.T) {
			topic, start, records := k.Topic(t, 1, setting), time.Now(), aged(10*time.Minute, 3*day, 4*day, 400*day)
			out, _ := openOutput(t, k, newStore(), topic, `key: "k"`)
			write(t, out, records)
			must.Equal(t, restamped(t, k, topic, start), want)
			for i, m := range startInput(t, k, newStore(), topic).take(len(records)) {
				must.Equal(t, []int64{m.Time}, []int64{records[i].Time})
			}
		})
	}
}

func TestARetentionThatCannotBeReadIsTakenForKafkasDefault(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{Own: true})
	topic, start := k.Topic(t, 1, "retention.ms=-1"), time.Now()
	k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	out, _ := openOutput(t, k, newStore(), topic)
	write(t, out, aged(3*day, 4*day))
	must.Equal(t, restamped(t, k, topic, start), []bool{false, true})
}

func TestACopyKeepsAnOldEventTimeInOnePlace(t *testing.T) {
	t.Parallel()
	k := rig.StartKafka(t, rig.KafkaOptions{})
	source, start := k.Topic(t, 1), time.Now()
	out, _ := openOutput(t, k, newStore(), source)
	write(t, out, aged(5*day))
	m := startInput(t, k, newStore(), source).take(1)[0]
	records := aged(5*day, 5*day)
	records[0].Meta, records[0].Time = m.Meta, m.Time

	for option, want := range map[string][]bool{"id_header: true": {true, true}, "id_header: false": {true, false}} {
		topic := k.Topic(t, 1)
		env, log := newEnv()
		out := newTestOutput(t, k, env, topic, option)
		_, err := out.Open(patient(t), newStore())
		must.OK(t, err)
		write(t, out, records)
		must.Equal(t, restamped(t, k, topic, start), want)
		must.Equal(t, []bool{strings.Contains(log.String(), "may soon delete")}, []bool{!want[1]})
		times := slices.DeleteFunc(committed(t, k, topic)[0].Headers, func(h kgo.RecordHeader) bool {
			return h.Key != timeHeader
		})
		if len(times) != 1 || string(times[0].Value) != time.Unix(0, m.Time).UTC().Format(time.RFC3339Nano) {
			t.Errorf("%s: the event time is in %q", option, times)
		}
	}
}
