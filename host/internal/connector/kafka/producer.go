package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A Producer is one connection of an output or a task. It must be replaced after any error but a refusal of records.
type Producer struct {
	*kgo.Client
	// owner names the transactional ID, and the group that holds the mark.
	owner string
	// coordinators has the broker of each group that its transactions commit offsets to.
	coordinators map[string]*kgo.Broker
	// implicit is true where a transaction takes in a group without being asked first (KIP-890).
	implicit bool
	// beforeCommit, if set, can stop a transaction whose records have been sent.
	beforeCommit func(context.Context) error
	// disconnected is set whenever a connection to a broker ends.
	disconnected atomic.Bool

	// unanswered counts the records that the client still holds.
	unanswered sync.WaitGroup
	// franz-go's one goroutine for callbacks sets these.
	failed map[*kgo.Record]bool
	err    error
	// wrongTimes lists the topics that have refused a timestamp.
	wrongTimes []string
}

func newProducer(out *output, owner string) (*Producer, error) {
	return out.NewProducer(owner, out.ledger != nil,
		kgo.RecordPartitioner(out.partitioner()),
		kgo.ProducerBatchCompression(out.codec),
		kgo.ProducerBatchMaxBytes(int32(out.builder.maxSize)),
		kgo.BrokerMaxWriteBytes(int32(max(2*out.builder.maxSize, 100<<20))),
		kgo.MaxBufferedRecords(2*maxSendRecords),
	)
}

// NewProducer returns one whose transactional ID is owner, if it has transactions. It does not connect yet.
func (c *Cluster) NewProducer(owner string, transactions bool, more ...kgo.Opt) (*Producer, error) {
	opts := []kgo.Opt{
		// Nothing waits for more records, and the first does not leave in a batch of its own.
		kgo.ProducerLinger(0),
		kgo.ManualFlushing(),
		kgo.ProduceRequestTimeout(c.Timeout),
		kgo.RecordRetries(5),
		kgo.UnknownTopicRetries(3),
	}
	if transactions {
		opts = append(opts, kgo.TransactionalID(owner), kgo.TransactionTimeout(2*c.Timeout),
			kgo.ConcurrentTransactionsBackoff(2*time.Millisecond))
	}
	p := &Producer{owner: owner, coordinators: map[string]*kgo.Broker{}}
	client, err := c.NewClient(append(append(opts, more...), kgo.WithHooks(disconnectHook{&p.disconnected}))...)
	if p.Client = client; err != nil {
		return nil, err
	}
	return p, nil
}

type disconnectHook struct{ seen *atomic.Bool }

func (h disconnectHook) OnBrokerDisconnect(kgo.BrokerMetadata, net.Conn) { h.seen.Store(true) }

// send writes the records whose Seq is not in skip, and waits for the brokers' answers.
func (p *Producer) send(
	ctx context.Context, skip map[uint64]bool, lists ...[]Pending,
) (failed map[*kgo.Record]bool, err error) {
	p.failed, p.err, p.wrongTimes = nil, nil, nil
	answered := p.answered
	for _, records := range lists {
		for i := range records {
			if r := &records[i]; !skip[r.seq] {
				r.Context = nil // that of an earlier try has ended
				p.unanswered.Add(1)
				p.Produce(context.Background(), &r.Record, answered)
			}
		}
	}
	if err := p.Flush(ctx); err != nil {
		p.Close()
		return nil, err
	}
	p.unanswered.Wait()
	if p.wrongTimes != nil {
		return p.failed, timestampError{p.err, p.wrongTimes}
	}
	return p.failed, p.err
}

func (p *Producer) answered(r *kgo.Record, err error) {
	defer p.unanswered.Done()
	if err == nil {
		return
	}
	if p.failed == nil {
		p.failed = map[*kgo.Record]bool{}
	}
	if p.failed[r] = true; errors.Is(err, kerr.InvalidTimestamp) && !slices.Contains(p.wrongTimes, r.Topic) {
		p.wrongTimes = append(p.wrongTimes, r.Topic)
	}
	// A refusal explains the errors of the batches that followed it.
	if p.err == nil || refusable(err) && !refusable(p.err) {
		p.err = fmt.Errorf("writing to %s: %w", r.Topic, err)
	}
}

// Close returns once the client has let go of every record. It may be called again.
func (p *Producer) Close() {
	if p.Context().Err() == nil {
		p.Client.Close()
	}
	p.unanswered.Wait()
}
