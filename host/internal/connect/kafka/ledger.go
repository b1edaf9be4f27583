package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/host/internal/stream"
)

// A mark says how far an output has got. It is the metadata of an offset that each transaction
// commits along with its records, written as the version "1", the Seq and the run, with spaces between.
type mark struct {
	seq uint64
	// run is random for each process.
	run string
}

func (m mark) String() string { return "1 " + strconv.FormatUint(m.seq, 10) + " " + m.run }

func parseMark(text string) (mark, error) {
	if parts := strings.Split(text, " "); len(parts) == 3 && parts[0] == "1" {
		if seq, err := strconv.ParseUint(parts[1], 10, 64); err == nil {
			return mark{seq, parts[2]}, nil
		}
	}
	return mark{}, fmt.Errorf("%.80q is not a mark that this Brume can read", text)
}

// markedPosition is an output's whole position: its version, which says that Kafka has held a mark.
var markedPosition = []byte{1}

// A ledger makes delivery exactly once. Whenever the fate of a transaction is unknown, after a
// crash or a lost answer alike, open ends it one way or the other and reads the mark.
type ledger struct {
	run string
	log *slog.Logger
	// inherited is the mark at the first open, or nil before it.
	inherited *mark
	// marked is true once Kafka has held a mark.
	marked bool

	// These belong to the present producer.
	coordinator *kgo.Broker
	// implicit is true where a transaction takes in a group without being asked first (KIP-890).
	implicit bool
}

func newLedger(log *slog.Logger) *ledger { return &ledger{run: rand.Text()[:12], log: log} }

func (l *ledger) position() []byte {
	if l.marked {
		return markedPosition
	}
	return nil
}

// open fences earlier producers and returns the last Seq that they committed.
func (l *ledger) open(ctx context.Context, p *producer, position []byte) (uint64, error) {
	if len(position) > 0 && !slices.Equal(position, markedPosition) {
		return 0, stream.Fatal(fmt.Errorf("the stored position, of version %d, is not one that this Brume's kafka output wrote; give the output a new name to start afresh", position[0]))
	}
	if l.inherited != nil {
		// A process that has been replaced must find out before it fences its successor.
		if _, err := l.read(ctx, p); err != nil {
			return 0, err
		}
	}
	if _, _, err := p.ProducerID(ctx); err != nil {
		return 0, fmt.Errorf("starting transactions as %s: %w", p.owner, err)
	}
	last, err := l.read(kadm.RequireStable(ctx), p)
	if err != nil {
		return 0, err
	}
	if last.seq == 0 && len(position) > 0 && l.inherited == nil {
		l.log.Warn("Kafka no longer has this output's mark, as happens after offsets.retention.minutes without a write; "+
			"if the last run crashed, its last records may be written again, with the same brume_id", "group", p.owner)
	}
	l.inherited, l.marked = cmp.Or(l.inherited, &last), l.marked || last.seq > 0
	return last.seq, l.locate(ctx, p)
}

// read returns the latest mark, which may lie on any of the output's topics.
func (l *ledger) read(ctx context.Context, p *producer) (last mark, err error) {
	var offsets kadm.OffsetResponses
	err = persist(ctx, func() (err error) {
		if offsets, err = kadm.NewClient(p.Client).FetchOffsets(ctx, p.owner); errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		return cmp.Or(err, offsets.Error())
	})
	if err != nil {
		return mark{}, fmt.Errorf("reading the mark in group %s: %w", p.owner, err)
	}
	for _, o := range offsets.Sorted() {
		m, err := parseMark(o.Metadata)
		if err != nil {
			return mark{}, stream.Fatal(fmt.Errorf("group %s: %w; use the Brume that wrote it, or delete the group", p.owner, err))
		}
		if m.seq > last.seq {
			last = m
		}
	}
	if l.inherited != nil && last.seq > l.inherited.seq && last.run != l.run {
		return mark{}, stream.Fatal(fmt.Errorf("another process with a copy of this state is writing as %s; run one only, or give each a state folder of its own", p.owner))
	}
	return last, nil
}

// locate finds the broker that takes the mark, and how it wants to be asked.
func (l *ledger) locate(ctx context.Context, p *producer) error {
	found := kadm.NewClient(p.Client).FindGroupCoordinators(ctx, p.owner)[p.owner]
	if found.Err != nil {
		return fmt.Errorf("finding group %s: %w", p.owner, found.Err)
	}
	l.coordinator = p.Broker(int(found.NodeID))
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "brume", "1"
	versions, err := req.RequestWith(ctx, l.coordinator)
	if err != nil {
		return err
	}
	l.implicit = slices.ContainsFunc(versions.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	})
	return nil
}

// transact commits the records and their mark together. After a refusable error the
// transaction is aborted, and the producer can go on.
func (l *ledger) transact(ctx context.Context, p *producer, records []pending) error {
	if err := p.BeginTransaction(); err != nil {
		return err
	}
	id, epoch, err := p.ProducerID(ctx)
	if err != nil {
		return err
	}
	// The mark travels beside the records, so it adds no round trip of its own.
	last := &records[len(records)-1]
	topic, m := last.Topic, mark{last.seq, l.run}
	marked := make(chan error, 1)
	sending, giveUp := context.WithCancel(ctx)
	defer giveUp()
	go func() {
		err := l.write(ctx, p, id, epoch, topic, m)
		if err != nil && !errors.As(err, new(*kerr.Error)) {
			giveUp() // the link is down, and the client would keep trying in silence
		}
		marked <- err
	}()
	_, err = p.send(sending, records, nil)
	if markErr := <-marked; markErr != nil && (err == nil || errors.Is(err, context.Canceled)) {
		err = fmt.Errorf("marking progress in group %s: %w", p.owner, markErr)
	}
	if err != nil {
		// Readers wait for an open transaction, so it is not left to time out.
		if abortErr := p.EndTransaction(ctx, kgo.TryAbort); abortErr != nil && refusable(err) {
			return fmt.Errorf("aborting a transaction: %w", abortErr)
		}
		return err
	}
	if err := p.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("committing a transaction: %w", err)
	}
	l.marked = true
	return nil
}

// markRequest holds a request to the version that suits the cluster's kind of transactions.
type markRequest struct {
	*kmsg.TxnOffsetCommitRequest
	version int16
}

func (r markRequest) MaxVersion() int16 { return r.version }

// write adds the mark to the open transaction.
func (l *ledger) write(ctx context.Context, p *producer, id int64, epoch int16, topic string, m mark) error {
	req := markRequest{kmsg.NewPtrTxnOffsetCommitRequest(), 5}
	if !l.implicit {
		req.version = 4
		add := kmsg.NewPtrAddOffsetsToTxnRequest()
		add.TransactionalID, add.Group, add.ProducerID, add.ProducerEpoch = p.owner, p.owner, id, epoch
		err := persist(ctx, func() error {
			resp, err := add.RequestWith(ctx, p)
			if err != nil {
				return err
			}
			return kerr.ErrorForCode(resp.ErrorCode)
		})
		if err != nil {
			return err
		}
	}
	text := m.String()
	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	offset.Offset, offset.Metadata = int64(m.seq&math.MaxInt64), &text
	req.TransactionalID, req.Group, req.ProducerID, req.ProducerEpoch = p.owner, p.owner, id, epoch
	req.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}}
	return persist(ctx, func() error {
		resp, err := l.coordinator.Request(ctx, req)
		if err != nil {
			return err
		}
		topics := resp.(*kmsg.TxnOffsetCommitResponse).Topics
		if len(topics) != 1 || len(topics[0].Partitions) != 1 {
			return errors.New("the broker's answer leaves out the mark")
		}
		return kerr.ErrorForCode(topics[0].Partitions[0].ErrorCode)
	})
}
