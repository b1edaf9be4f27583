package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// locate decides where each partition is read from, and checks that nothing before that was
// missed. It changes the input's position only if it succeeds.
func (in *Source) locate(ctx context.Context, topics []Topic) ([]*partition, error) {
	admin := kadm.NewClient(in.kafka)
	// Topics that are no longer read keep their place, in case they come back.
	located := slices.Clone(in.position)
	spans := map[string][]Span{}
	var gaps []string
	for _, t := range topics {
		var err error
		if spans[t.Name], err = ListSpans(ctx, in.kafka, t); err != nil {
			return nil, err
		}
		stored := located.Find(t.Name)
		if stored == nil {
			cursors, err := in.firstCursors(ctx, admin, t, spans[t.Name])
			if err != nil {
				return nil, err
			}
			located = append(located, TopicPosition{t.Name, t.ID, cursors})
			stored = &located[len(located)-1]
		}
		next, found, err := reconcile(ctx, admin, *stored, t, spans[t.Name])
		if err != nil {
			return nil, err
		}
		*stored, gaps = next, append(gaps, found...)
	}
	if len(gaps) > 0 && !in.acceptGaps {
		const shown = 5
		if len(gaps) > shown {
			gaps = append(gaps[:shown], fmt.Sprintf("and so in %d more partitions", len(gaps)-shown))
		}
		return nil, stream.Fatal(fmt.Errorf("%s; to go on from what is left, set accept_gaps = true on this input",
			strings.Join(gaps, "; ")))
	}
	for _, gap := range gaps {
		in.log.Warn("going on past a gap, as accept_gaps allows", "gap", gap)
	}
	in.position = located
	var partitions []*partition
	for _, t := range topics {
		for i := range t.Leaders {
			partitions = append(partitions,
				newPartition(t, i, &located.Find(t.Name).Cursors[i], spans[t.Name][i].Stable))
		}
	}
	return partitions, nil
}

// firstCursors says where to start in a topic that this store has never read.
func (in *Source) firstCursors(ctx context.Context, admin *kadm.Client, t Topic, spans []Span) (_ []Cursor, err error) {
	var committed map[int32]int64
	if in.Group != "" {
		if committed, err = in.committed(ctx, admin, t); err != nil {
			return nil, err
		}
	}
	var atTime []int64
	if !in.startTime.IsZero() {
		if atTime, err = listOffsets(ctx, in.kafka, t, in.startTime.UnixMilli(), readUncommitted); err != nil {
			return nil, err
		}
	}
	cursors := make([]Cursor, len(spans))
	for i, s := range spans {
		offset, ok := committed[t.number(i)]
		switch {
		case ok:
		case in.start == startEarliest:
			offset = s.Start
		case in.start == startLatest:
			offset = s.Stable
		case in.start == startCommitted:
			return nil, stream.Fatal(fmt.Errorf("group %s has no offset for %s partition %d; "+
				"commit one, or change start_offset", in.Group, t.Name, t.number(i)))
		case atTime[i] < 0: // Every record is older.
			offset = s.End
		default:
			offset = min(atTime[i], s.End)
		}
		cursors[i] = Cursor{offset, NoEpoch}
	}
	return cursors, nil
}

// committed returns the group's offsets for the partitions that have one.
func (in *Source) committed(ctx context.Context, admin *kadm.Client, t Topic) (map[int32]int64, error) {
	fetched, err := admin.FetchOffsets(ctx, in.Group)
	if err = cmp.Or(err, fetched.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("reading the offsets of group %s: %w", in.Group, err)
	}
	offsets := map[int32]int64{}
	for i := range t.Leaders {
		if o, ok := fetched.Lookup(t.Name, t.number(i)); ok && o.At >= 0 {
			offsets[o.Partition] = o.At
		}
	}
	if len(offsets) > 0 {
		in.log.Warn("starting from the consumer group's offsets, without the state of whoever read up to them",
			"group", in.Group, "topic", t.Name)
	}
	return offsets, nil
}

// reconcile fits a stored position to the topic as it is now, and describes the gaps that doing so passes.
func reconcile(
	ctx context.Context, admin *kadm.Client, stored TopicPosition, t Topic, spans []Span,
) (next TopicPosition, gaps []string, err error) {
	cursors := slices.Clone(stored.Cursors)
	if stored.ID != NoID && t.ID != NoID && stored.ID != t.ID {
		var read int64
		for _, c := range cursors {
			read += c.Offset
		}
		gaps = append(gaps, fmt.Sprintf("topic %s was deleted and made anew, or this is another cluster: "+
			"whatever the old topic held after the %d offsets that were read is gone", t.Name, read))
		cursors = nil
	} else if len(cursors) > len(spans) {
		// A topic never loses partitions, so this broker has not yet heard of the new ones.
		if t.ID != NoID {
			return next, nil, fmt.Errorf("topic %s has %d partitions and had %d: %w",
				t.Name, len(spans), len(cursors), kerr.LeaderNotAvailable)
		}
		gaps = append(gaps, fmt.Sprintf("topic %s was made anew: it has %d partitions and had %d",
			t.Name, len(spans), len(cursors)))
		cursors = nil
	}
	for len(cursors) < len(spans) {
		cursors = append(cursors, Cursor{0, NoEpoch}) // all of a new partition is unread
	}
	ends, err := epochEnds(ctx, admin, t, cursors)
	if err != nil {
		return next, nil, err
	}
	for i, s := range spans {
		c := &cursors[i]
		end := s.End
		if epochEnd, ok := ends[t.number(i)]; ok {
			end = min(end, epochEnd)
		}
		switch {
		case c.Offset < s.Start:
			gaps = append(gaps, fmt.Sprintf("%s partition %d: %d offsets (%d to %d) were removed before they were read",
				t.Name, t.number(i), s.Start-c.Offset, c.Offset, s.Start-1))
			*c = Cursor{s.Start, NoEpoch}
		case c.Offset > end:
			gaps = append(gaps, fmt.Sprintf("%s partition %d: the brokers no longer have %d offsets (%d to %d) that "+
				"were read, and other records may take their place", t.Name, t.number(i), c.Offset-end,
				end, c.Offset-1))
			*c = Cursor{max(end, s.Start), NoEpoch}
		}
	}
	return TopicPosition{t.Name, cmp.Or(t.ID, stored.ID), cursors}, gaps, nil
}

// epochEnds asks where the leader epoch of each cursor ended. A cursor past that has read
// records which an unclean election has since replaced.
func epochEnds(ctx context.Context, admin *kadm.Client, t Topic, cursors []Cursor) (map[int32]int64, error) {
	var req kadm.OffsetForLeaderEpochRequest
	for i, c := range cursors {
		if c.Epoch != NoEpoch {
			req.Add(t.Name, t.number(i), c.Epoch)
		}
	}
	if len(req) == 0 {
		return nil, nil
	}
	resp, err := admin.OffsetForLeaderEpoch(ctx, req)
	ends := map[int32]int64{}
	for i, answer := range resp[t.Name] {
		if err = cmp.Or(err, answer.Err); answer.EndOffset >= 0 {
			ends[i] = answer.EndOffset
		}
	}
	if err != nil {
		return nil, fmt.Errorf("checking the offsets of %s: %w", t.Name, err)
	}
	return ends, nil
}
