package kafka

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// These run against librdkafka's mock cluster with kcat at the other end, so only Brume's side is franz-go.

var mockVersion = "max_version: " + strconv.Quote(rig.MockKafkaVersion)

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }

func TestTheInputReadsFromLibrdkafka(t *testing.T) {
	t.Parallel()
	k, store := rig.StartMockKafka(t), newStore()
	for i, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		want := numbers(500*i+1, 500*i+500)
		kcat(t, k, strings.Join(want, "\n"), "-P", "-t", "t", "-z", codec, "-X", "sticky.partitioning.linger.ms=0")
		// Each codec is read by a new run, from the stored position.
		in := startInput(t, k, store, "t", mockVersion)
		must.Equal(t, sorted(payloads(in.take(len(want)))), sorted(want))
		in.stop()
		store = in.store
	}
}

func TestTheInputCopiesItsOffsetsToAGroupInLibrdkafka(t *testing.T) {
	t.Parallel()
	k := rig.StartMockKafka(t)
	kcat(t, k, "1\n2\n3", "-P", "-t", "t", "-p", "1")
	in := startInput(t, k, newStore(), "t", mockVersion, "consumer_group: g")
	must.Equal(t, payloads(in.take(3)), numbers(1, 3))
	if in.stop(); strings.Contains(in.log.String(), "could not") {
		t.Error(in.log)
	}
	// The mock lists a group's offsets only for the partitions that are named.
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Group, req.Topics = "g", []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: []int32{1}}}
	must.Equal(t, must.Get(req.RequestWith(patient(t), client(t, k)))(t).Topics[0].Partitions[0].Offset, 3)
}

func TestTheOutputWritesToLibrdkafka(t *testing.T) {
	t.Parallel()
	for _, transactions := range []bool{true, false} {
		k := rig.StartMockKafka(t)
		out, _ := openOutput(t, k, newStore(), "t", mockVersion, fmt.Sprint("transactions: ", transactions))
		records := outgoing(1, 300)
		var want []string
		for i := range records {
			records[i].Key = fmt.Append(nil, "k", i%7)
			want = append(want, fmt.Sprintf("%d:k%d:%d", Murmur2.Partition(records[i].Key, 4), i%7, i+1))
		}
		for batch := range slices.Chunk(records, 100) {
			write(t, out, batch)
		}
		must.Equal(t, sorted(kcat(t, k, "", "-C", "-t", "t", "-e", "-f", `%p:%k:%s\n`)), sorted(want))
	}
}
