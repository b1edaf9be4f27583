package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// markedRuns is how many runs a mark remembers, so that an older copy of the store need not repeat its backlog.
const markedRuns = 16

// A mark says how far an output has got. It is the metadata of an offset that each transaction commits along with
// its records: the version "2", the count, and then RUN:SEQ for each run, with spaces between.
// Version 1 has a Seq, of the run "", and a word that is no longer used.
type mark struct {
	// count is how many records have been committed.
	count uint64
	// runs has the last record of each, the latest first.
	runs []runEnd
}

type runEnd struct {
	run string
	seq uint64
}

// last is the zero runEnd if there is no mark.
func (m mark) last() runEnd {
	if len(m.runs) == 0 {
		return runEnd{}
	}
	return m.runs[0]
}

// then returns the mark that follows from committing more records.
func (m mark) then(records int, last runEnd) mark {
	earlier := slices.DeleteFunc(slices.Clone(m.runs), func(e runEnd) bool { return e.run == last.run })
	return mark{m.count + uint64(records), slices.Insert(earlier[:min(len(earlier), markedRuns-1)], 0, last)}
}

// through returns the Seq up to which the mark shows a store's records to be in Kafka, whichever copy sent them.
func (m mark) through(runs stream.Runs) (seq uint64) {
	for _, e := range m.runs {
		seq = max(seq, min(e.seq, runs.End(e.run)))
	}
	return seq
}

func (m mark) String() string {
	text := strconv.AppendUint([]byte("2 "), m.count, 10)
	for _, e := range m.runs {
		text = strconv.AppendUint(append(append(append(text, ' '), e.run...), ':'), e.seq, 10)
	}
	return string(text)
}

func parseMark(text string) (m mark, err error) {
	unreadable := fmt.Errorf("%.80q is not a mark that this Brume can read", text)
	words := strings.Split(text, " ")
	if len(words) < 3 || words[0] != "1" && words[0] != "2" {
		return mark{}, unreadable
	}
	if m.count, err = strconv.ParseUint(words[1], 10, 64); err != nil {
		return mark{}, unreadable
	}
	if words[0] == "1" {
		return mark{m.count, []runEnd{{"", m.count}}}, nil
	}
	for _, word := range words[2:] {
		run, digits, _ := strings.Cut(word, ":")
		seq, err := strconv.ParseUint(digits, 10, 64)
		if err != nil {
			return mark{}, unreadable
		}
		m.runs = append(m.runs, runEnd{run, seq})
	}
	return m, nil
}

// readMark returns the latest mark that is committed, which may lie on any of the output's topics.
func (p *Producer) readMark(ctx context.Context) (latest mark, err error) {
	var fetched kadm.OffsetResponses
	err = WhenReady(ctx, func() (err error) {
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
			return mark{}, stream.Fatal(fmt.Errorf("group %s: %w; use the Brume that wrote it, or delete the group",
				p.owner, err))
		}
		if m.last().seq > latest.last().seq {
			latest = m
		}
	}
	return latest, nil
}

// awaitMark returns once no transaction is still putting a mark on a topic. The topic must be named: asked
// for all of a group's offsets, a broker lists only the topics that have one already.
func (p *Producer) awaitMark(ctx context.Context, topic string) error {
	err := WhenReady(ctx, func() error {
		req := kmsg.NewPtrOffsetFetchRequest()
		req.Group, req.RequireStable = p.owner, true
		req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}}
		resp, err := req.RequestWith(ctx, p)
		if err != nil {
			return err
		}
		err = kerr.ErrorForCode(resp.ErrorCode)
		for _, t := range resp.Topics {
			for _, partition := range t.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
		return err
	})
	// The output may no longer use the topic.
	if err == nil || isAny(err, kerr.GroupIDNotFound, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID,
		kerr.TopicAuthorizationFailed) {
		return nil
	}
	return fmt.Errorf("reading the mark in group %s: %w", p.owner, err)
}
