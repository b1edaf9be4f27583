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
	return last.seq, p.locate(ctx, p.owner)
}

// read returns the latest mark, which may lie on any of the output's topics.
func (l *ledger) read(ctx context.Context, p *producer) (last mark, err error) {
	var fetched kadm.OffsetResponses
	err = persist(ctx, func() (err error) {
		if fetched, err = kadm.NewClient(p.Client).FetchOffsets(ctx, p.owner); errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		return cmp.Or(err, fetched.Error())
	})
	if err != nil {
		return mark{}, fmt.Errorf("reading the mark in group %s: %w", p.owner, err)
	}
	for _, o := range fetched.Sorted() {
		m, err := parseMark(o.Metadata)
		if err != nil {
			return mark{}, stream.Fatal(fmt.Errorf("group %s: %w; use the Brume that wrote it, or delete the group", p.owner, err))
		}
		if m.seq > last.seq {
			last = m
		}
	}
	if l.inherited != nil && last.seq > l.inherited.seq && last.run != l.run {
		return mark{}, stream.Fatal(Interruption{fmt.Errorf("another process with a copy of this state is writing as %s; run one only, or give each a state folder of its own", p.owner)})
	}
	return last, nil
}

// transact commits the records and their mark together. After a refusable error the
// transaction is aborted, and the producer can go on.
func (l *ledger) transact(ctx context.Context, p *producer, records []pending) error {
	last := &records[len(records)-1]
	text := mark{last.seq, l.run}.String()
	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	offset.Offset, offset.Metadata = int64(last.seq&math.MaxInt64), &text
	err := p.transact(ctx, map[string][]offsets{p.owner: {{Topic: last.Topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}}}, records)
	l.marked = l.marked || err == nil
	return err
}
