package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/host/internal/base/chans"
)

const (
	// An answer is held to between these sizes, except that a broker always sends a whole batch.
	minFetchBytes, maxFetchBytes = 32 << 10, 2 << 20
	// No fetch starts while the chunks in memory take maxFetched bytes.
	maxFetched = 12 << 20
	// longPoll is how long a broker may hold a fetch for want of records.
	longPoll = 2 * time.Second
	// peekEvery is how often quiet partitions are fetched while another has a backlog, with a wait of peekWait.
	peekEvery = 250 * time.Millisecond
	peekWait  = 5 * time.Millisecond
)

// A fetcher keeps a chunk waiting for each partition that one broker leads.
type fetcher struct {
	*reader
	broker *kgo.Broker
	led    []*partition
	// room is signalled when a chunk has been taken or freed.
	room chan struct{}
	// size is the bytes to ask for. It starts small, so that a slow link answers before the timeout.
	size int
}

func (f *fetcher) loop(ctx context.Context) error {
	peek := time.NewTimer(peekEvery)
	defer peek.Stop()
	for due := false; ; {
		req := f.request(due)
		if due = false; req == nil {
			select {
			case <-f.room:
			case <-peek.C:
				due = true
				peek.Reset(peekEvery)
			case <-ctx.Done():
				return ctx.Err()
			}
			continue
		}
		asked := time.Now()
		resp, err := f.send(ctx, req)
		if err == nil {
			total := answerSize(resp)
			f.resize(total, time.Since(asked))
			err = f.accept(resp, total)
		}
		if kerr.IsRetriable(err) || errors.Is(err, kerr.OffsetOutOfRange) {
			return moved(err) // the next reader finds the new leader, or measures the gap
		} else if err != nil {
			return err
		}
	}
}

// send names topics by their IDs only if all have one, since some brokers offer that without giving out IDs.
func (f *fetcher) send(ctx context.Context, req *kmsg.FetchRequest) (*kmsg.FetchResponse, error) {
	if !slices.ContainsFunc(req.Topics, func(t kmsg.FetchRequestTopic) bool { return t.TopicID == NoID }) {
		return req.RequestWith(ctx, f.broker)
	}
	answer, err := f.broker.Request(ctx, fetchByName{req})
	resp, _ := answer.(*kmsg.FetchResponse)
	return resp, err
}

// A fetchByName has at most the last version that names its topics. Timeout has franz-go wait out its long poll.
type fetchByName struct{ *kmsg.FetchRequest }

func (fetchByName) MaxVersion() int16         { return 12 }
func (r fetchByName) Timeout() int32          { return r.MaxWaitMillis }
func (r fetchByName) SetTimeout(millis int32) { r.MaxWaitMillis = millis }

// request asks for the partitions that have room. It returns nil when there is nothing to ask yet.
func (f *fetcher) request(peek bool) *kmsg.FetchRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.fetched >= maxFetched {
		return nil
	}
	var wanted []*partition
	behind := false
	for _, p := range f.led {
		if p.waiting.size == 0 {
			wanted = append(wanted, p)
			behind = behind || p.fetchFrom < p.stable
		}
	}
	wait := longPoll
	if len(wanted) < len(f.led) {
		// A long poll for the quiet partitions would starve the others once they have room.
		if wait = peekWait; len(wanted) == 0 || !behind && !peek {
			return nil
		}
	}
	// Brokers fill an answer in the order of the request, so the longest unserved go first.
	slices.SortStableFunc(wanted, func(a, b *partition) int { return a.fetchedAt.Compare(b.fetchedAt) })

	req := kmsg.NewPtrFetchRequest()
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = int32(wait.Milliseconds()), 1, int32(f.size)
	req.IsolationLevel = readCommitted
	sum := 0
	for _, p := range wanted {
		at := slices.IndexFunc(req.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == p.topic })
		if at < 0 {
			at = len(req.Topics)
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: p.topic, TopicID: p.topicID})
		}
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition, asked.FetchOffset, asked.CurrentLeaderEpoch = p.number, p.fetchFrom, p.leader.epoch
		// Each partition has a chunk being read and one waiting. The rest of the bound is for batches larger than this.
		asked.PartitionMaxBytes = int32(min(max(maxFetched/(6*len(f.partitions)), 16<<10), 1<<20, f.size))
		req.Topics[at].Partitions = append(req.Topics[at].Partitions, asked)
		sum += int(asked.PartitionMaxBytes)
	}
	// A limit that adds nothing is left off: kfake omits the aborted transactions from an answer that reaches it.
	if sum <= f.size {
		req.MaxBytes = math.MaxInt32
	}
	return req
}

// resize learns from an answer that was large enough to say something about the link.
func (f *fetcher) resize(total int, took time.Duration) {
	switch {
	case total < f.size/2:
	case took < f.timeout/8:
		f.size = min(2*f.size, maxFetchBytes)
	case took > f.timeout/2:
		f.size = max(f.size/2, minFetchBytes)
	}
}

func answerSize(resp *kmsg.FetchResponse) (total int) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			total += len(t.Partitions[i].RecordBatches)
		}
	}
	return total
}

func (f *fetcher) accept(resp *kmsg.FetchResponse, total int) error {
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return err
	}
	defer chans.Nudge(f.answered)
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			fetched := &t.Partitions[i]
			// Newer brokers name a topic by its ID alone.
			at := slices.IndexFunc(f.led, func(p *partition) bool {
				return p.number == fetched.Partition && (p.topic == t.Topic || t.Topic == "" && p.topicID == t.TopicID)
			})
			if at < 0 {
				continue
			}
			if err := f.hold(f.led[at], fetched, total); err != nil {
				return fmt.Errorf("%s: %w", f.led[at].source.Name, err)
			}
		}
	}
	return nil
}

// hold keeps one partition's part of an answer of total bytes.
func (f *fetcher) hold(p *partition, fetched *kmsg.FetchResponseTopicPartition, total int) error {
	if err := kerr.ErrorForCode(fetched.ErrorCode); err != nil {
		return err
	}
	c, next, err := newChunk(fetched)
	if err != nil {
		return err
	}
	if c.size < total/2 {
		c.batches = slices.Clone(c.batches) // or it would keep the whole answer in memory
	} else if c.size > 0 {
		c.size = total
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	p.stable, p.heardAt = fetched.LastStableOffset, time.Now()
	if next > p.fetchFrom && p.waiting.size == 0 {
		p.waiting, p.fetchFrom, p.fetchedAt = c, next, time.Now()
		f.fetched += c.size
	}
	return nil
}
