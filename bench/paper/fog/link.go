package fog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// replicatorID is the client_id in examples/fog/replicate.toml. Kafka gives every client one
// address, so this is how the link tells the replicator from the clients that are in the cloud.
const replicatorID = "fog-replicate"

// linkCounts are what has crossed. A channel's message may hold several records.
type linkCounts struct{ records, messages, up, down int }

// A linkMeter counts what the replicator and the cloud's Kafka say to each other.
type linkMeter struct {
	mu     sync.Mutex
	counts linkCounts
	err    error
}

// take returns the counts, and starts them again from zero.
func (m *linkMeter) take() (linkCounts, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	counts := m.counts
	m.counts = linkCounts{}
	return counts, m.err
}

// A lockedWriter calls a function with each write, under a lock.
type lockedWriter struct {
	mu    *sync.Mutex
	write func([]byte)
}

func (w lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.write(p)
	return len(p), nil
}

func (m *linkMeter) far(first []byte) (up, down io.Writer) {
	if !bytes.Contains(first, []byte(replicatorID)) {
		return nil, nil
	}
	var unread []byte
	up = lockedWriter{&m.mu, func(p []byte) {
		m.counts.up += len(p)
		for unread = append(unread, p...); len(unread) >= 4; {
			end := 4 + int(binary.BigEndian.Uint32(unread))
			if len(unread) < end {
				break
			}
			m.err, unread = errors.Join(m.err, m.request(unread[4:end])), unread[end:]
		}
	}}
	return up, lockedWriter{&m.mu, func(p []byte) { m.counts.down += len(p) }}
}

// request counts the records of a Produce request.
func (m *linkMeter) request(frame []byte) error {
	produce := kmsg.NewPtrProduceRequest()
	if int16(binary.BigEndian.Uint16(frame)) != produce.Key() {
		return nil
	}
	// The header has a key, a version, a number, the client's id and, if flexible, an empty list of tags.
	produce.Version = int16(binary.BigEndian.Uint16(frame[2:]))
	body := frame[10+binary.BigEndian.Uint16(frame[8:]):]
	if produce.IsFlexible() {
		body = body[1:]
	}
	if err := produce.ReadFrom(body); err != nil {
		return err
	}
	for _, topic := range produce.Topics {
		for _, partition := range topic.Partitions {
			batches := &kmsg.FetchResponseTopicPartition{RecordBatches: partition.Records}
			read, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
				batches, kgo.DefaultDecompressor(), nil)
			if read.Err != nil {
				return read.Err
			}
			for _, r := range read.Records {
				if m.counts.messages++; bytes.HasPrefix(r.Value, []byte("brume/")) {
					m.counts.records += bytes.Count(r.Value, []byte("| {"))
				} else {
					m.counts.records++
				}
			}
		}
	}
	return nil
}
