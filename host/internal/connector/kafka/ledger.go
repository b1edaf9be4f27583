package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

const outputVersion = 2

// An outputPosition is what an output stores. Version 1 has no fields, and means only that a mark has been committed.
type outputPosition struct {
	// suffix is added to the output's group and transactional ID once it has met another copy of the store.
	suffix string
	// topic is where the next mark goes.
	topic string
	// seq and count are those of the latest mark that is known to have been committed.
	seq, count uint64
}

func (p outputPosition) encode() []byte {
	return wire.Uint(wire.Uint(wire.String(wire.String([]byte{outputVersion}, p.suffix), p.topic), p.seq), p.count)
}

func parseOutputPosition(stored []byte) (outputPosition, error) {
	if len(stored) == 0 || string(stored) == "\x01" {
		return outputPosition{}, nil
	}
	r := wire.NewReader(stored, outputVersion)
	p := outputPosition{r.Text(), r.Text(), r.Uint(), r.Uint()}
	if r.Err() != nil || r.More() {
		return p, fmt.Errorf("the stored position, of version %d, is not one that this Brume's kafka output wrote; "+
			"give the output a new name to start afresh", stored[0])
	}
	return p, nil
}

var (
	errForeignMark = errors.New("another copy of this state has written under the output's name")
	errMarkMoved   = errors.New("the output's mark is not where it was before a connection was lost")
)

// A ledger makes delivery exactly once. Whenever a transaction's outcome is unknown, after a crash or a lost answer,
// open fences the earlier producer, which settles it, and then reads the mark. Copies of one store start with the same
// name in Kafka. Each writes only after it has fenced the others and found that the mark names one of its own records,
// so none overwrites another's mark. The rest take new names.
type ledger struct {
	log *slog.Logger
	outputPosition
	runs stream.Runs
	// delivered is the last Seq that had left the outbox when the connection was made.
	delivered uint64
	// resumed says that the stored position has been read, and marked that Kafka should have a mark.
	resumed, marked bool
	// chosen says that topic is settled for this connection.
	chosen bool
	latest mark

	recent recent
	// lost counts the records that Kafka has lost for good, until the output reports them.
	lost int64
}

func (l *ledger) resume(resume stream.Resume) (err error) {
	if l.runs, l.delivered = resume.Runs, resume.Through; !l.resumed {
		l.outputPosition, err = parseOutputPosition(resume.Position)
		l.resumed, l.marked = err == nil, l.seq > 0 || len(resume.Position) == 1
	}
	return err
}

// open fences earlier producers, and returns the last Seq that is in Kafka, also with errForeignMark.
// topic is "" if it depends on the record.
func (l *ledger) open(ctx context.Context, p *Producer, topic string) (through uint64, err error) {
	// Look before fencing, so as not to disturb a copy that is writing under this name. If the group may not be read,
	// fence anyway: its error about the transactional ID is the more helpful one.
	m, err := p.readMark(ctx)
	if err == nil && !l.foreign(m) || errors.Is(err, kerr.GroupAuthorizationFailed) {
		m, err = l.takeOver(ctx, p, cmp.Or(l.topic, topic))
	}
	if err != nil {
		return 0, err
	}
	if l.foreign(m) {
		*l = ledger{
			log: l.log, runs: l.runs, resumed: true, lost: l.lost,
			outputPosition: outputPosition{suffix: "-" + strings.ToLower(rand.Text()[:12])},
		}
		l.log.Warn(
			"Kafka has records from another copy of this state, as when an older one is put back or a disk is cloned; "+
				"this output goes on under a new name", "was", p.owner)
		return m.through(l.runs), errForeignMark
	}
	if err := p.FindGroup(ctx, p.owner); err != nil {
		return 0, err
	}
	l.topic, l.chosen = cmp.Or(topic, l.topic), topic != ""
	switch {
	case len(m.runs) == 0 && l.marked:
		l.log.Warn("Kafka no longer has this output's mark, as happens after offsets.retention.minutes without a "+
			"write, or if a broker has lost data; "+
			"if the last run crashed, its last records may be written again, with the same brume_id", "group", p.owner)
		l.recent = recent{}
	case m.last().seq < l.seq:
		if m, err = l.repair(ctx, p, m); err != nil {
			return 0, err
		}
	}
	l.remember(m)
	// The client connects again by itself, also to a broker that has restarted and lost its last commits.
	p.beforeCommit = func(ctx context.Context) error {
		if !p.disconnected.Swap(false) {
			return nil
		}
		m, err := p.readMark(ctx)
		if err == nil && m.last() != l.latest.last() {
			return errMarkMoved
		}
		return err
	}
	return m.through(l.runs), nil
}

// takeOver returns the mark as it stands once no other producer can change it.
func (l *ledger) takeOver(ctx context.Context, p *Producer, topic string) (mark, error) {
	err := p.Fence(ctx)
	if err == nil && topic != "" {
		err = p.awaitMark(ctx, topic)
	}
	if err != nil {
		return mark{}, err
	}
	return p.readMark(kadm.RequireStable(ctx))
}

// foreign reports whether a mark names a record that this store did not make.
func (l *ledger) foreign(m mark) bool {
	last := m.last()
	// An output nested in another stores no position, and its last run may be too old for the store to list.
	forgotten := last.seq <= l.delivered && l.runs.Index(last.seq) < 0
	return last.seq > l.seq && !forgotten && l.runs.Of(last.seq) != last.run
}

func (l *ledger) remember(m mark) {
	l.latest, l.seq, l.count, l.marked = m, m.last().seq, m.count, len(m.runs) > 0
}

// repair deals with a mark that has gone backwards, and returns the mark after that.
func (l *ledger) repair(ctx context.Context, p *Producer, found mark) (mark, error) {
	again := l.recent.after(found.last().seq)
	missing, held := l.count-min(found.count, l.count), uint64(0)
	for _, t := range again {
		held += uint64(t.records)
	}
	lost := missing - min(held, missing)
	l.log.Error("Kafka has lost records that it had confirmed; those that are still at hand are sent again. "+
		"Give its topics three replicas, and leave unclean.leader.election.enable off",
		"group", p.owner, "from", found.last().seq+1,
		"through", l.seq, "records", missing, "sent_again", held, "lost", lost)
	// The count leaves out what is lost, so another try does not report that again.
	l.lost, l.count = l.lost+int64(lost), l.count-lost
	for _, t := range again {
		records := t.decode()
		found = found.then(len(records), t.last)
		if err := l.commit(ctx, p, found, records); err != nil {
			if refusable(err) {
				l.recent = recent{}
			}
			return mark{}, err
		}
	}
	return found, nil
}

// chooseTopic settles where this connection's marks go. It reports whether that must be stored before the first.
func (l *ledger) chooseTopic(topic string) (storeFirst bool) {
	if l.chosen {
		return false
	}
	storeFirst = topic != l.topic && len(l.runs) > 0 // Without runs there is no outbox.
	l.topic, l.chosen = topic, true
	return storeFirst
}

// transact commits the records and their mark together. After a refusable error the
// transaction is aborted, and the producer can go on.
func (l *ledger) transact(ctx context.Context, p *Producer, records []Pending) error {
	seq := records[len(records)-1].seq
	m := l.latest.then(len(records), runEnd{l.runs.Of(seq), seq})
	if err := l.commit(ctx, p, m, records); err != nil {
		return err
	}
	l.remember(m)
	l.recent.add(m.last(), records)
	return nil
}

func (l *ledger) commit(ctx context.Context, p *Producer, m mark, records []Pending) error {
	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	offset.Offset, offset.Metadata = int64(m.last().seq&math.MaxInt64), new(m.String())
	return p.Transact(ctx, map[string][]Offsets{
		p.owner: {{Topic: l.topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}},
	}, records)
}
