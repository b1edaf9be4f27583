package kafka

import (
	"container/heap"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

const (
	// No batch is unpacked while those in memory take maxUnpacked bytes.
	maxUnpacked = 16 << 20
	// mergeWait is how long the other partitions wait for one whose backlog is on its way.
	mergeWait = time.Second
)

// A reader fetches a fixed set of partitions from their leaders and merges them by time.
// Its first error ends it.
type reader struct {
	partitions   []*partition
	fetchers     []*fetcher
	decompressor kgo.Decompressor
	timeout      time.Duration
	// answered is signalled when a fetch returns.
	answered chan struct{}

	ctx     context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup

	mu sync.Mutex
	// fetched counts the bytes of the chunks.
	fetched int

	// Only Read's goroutine uses these.
	ready    byTime
	unpacked int
	names    headerNames
	// progressed is true when a cursor has moved since the last delivery.
	progressed bool
}

func startReader(client *kgo.Client, partitions []*partition, timeout time.Duration) *reader {
	r := &reader{
		partitions: partitions, timeout: timeout, answered: make(chan struct{}, 1), names: headerNames{},
		decompressor: client.OptValue(kgo.WithDecompressor).(kgo.Decompressor),
	}
	r.ctx, r.fail = context.WithCancelCause(context.Background())
	byBroker := map[int32]*fetcher{}
	for _, p := range partitions {
		f := byBroker[p.leader.broker]
		if f == nil {
			f = &fetcher{
				reader: r, broker: client.Broker(int(p.leader.broker)), room: make(chan struct{}, 1),
				size: minFetchBytes,
			}
			byBroker[p.leader.broker], r.fetchers = f, append(r.fetchers, f)
		}
		f.led = append(f.led, p)
	}
	for _, f := range r.fetchers {
		r.run(f.loop)
	}
	return r
}

// run starts a task that ends the reader when it returns.
func (r *reader) run(task func(context.Context) error) {
	r.running.Go(func() { r.fail(task(r.ctx)) })
}

func (r *reader) stop() {
	r.fail(nil)
	r.running.Wait()
}

func (r *reader) status() stream.Status {
	status := stream.Status{Connected: r.ctx.Err() == nil, HasLag: true}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.partitions {
		status.Lag += max(0, p.stable-p.delivered)
		// While memory is full or the link is silent, a partition may have records that are not known of.
		if p.delivered < p.stable || time.Since(p.heardAt) > 2*longPoll {
			status.Behind = append(status.Behind, p.source.Partition)
		}
	}
	return status
}

// read waits until a cursor has moved, and returns the messages that it passed.
func (r *reader) read(ctx context.Context) (stream.Delivery, error) {
	out := buffers.Get().(*buffer)
	for r.ctx.Err() == nil && ctx.Err() == nil {
		pause, err := r.fill(out)
		if err != nil {
			r.fail(err) // the next read reports it, if there is something to deliver first
		}
		if r.progressed {
			r.progressed = false
			r.mu.Lock()
			for _, p := range r.partitions {
				p.delivered = p.cursor.Offset
			}
			r.mu.Unlock()
			return stream.Delivery{Messages: out.messages, Release: out.release}, nil
		}
		var timeout <-chan time.Time
		if pause > 0 {
			timeout = time.After(pause)
		}
		select {
		case <-r.answered:
		case <-timeout:
		case <-r.ctx.Done():
		case <-ctx.Done():
		}
	}
	out.release()
	if ctx.Err() != nil {
		return stream.Delivery{}, ctx.Err()
	}
	return stream.Delivery{}, context.Cause(r.ctx)
}

// fill adds records to out, oldest first. It stops early if a partition's next record is on its way and may be older
// than the rest; pause is then the longest that it is worth waiting.
func (r *reader) fill(out *buffer) (pause time.Duration, err error) {
	for _, p := range r.partitions {
		if p.ready {
			continue
		}
		wait, err := r.advance(p)
		if err != nil {
			return 0, err
		}
		if pause = max(pause, wait); p.ready {
			heap.Push(&r.ready, p)
		}
	}
	for pause == 0 && len(r.ready) > 0 && !out.full() {
		p := r.ready[0]
		out.add(p, r.names)
		*p.cursor, r.progressed = Cursor{p.head.offset + 1, p.batch.header.PartitionLeaderEpoch}, true
		if pause, err = r.advance(p); err != nil {
			return 0, err
		}
		if !p.ready {
			heap.Pop(&r.ready)
		} else if len(r.ready) > 1 {
			heap.Fix(&r.ready, 0)
		}
	}
	return pause, nil
}

// advance finds the partition's next record among those fetched. If there is none, it says
// how long one is worth waiting for.
func (r *reader) advance(p *partition) (wait time.Duration, err error) {
	for err == nil {
		if p.batch.header.Length > 0 { // there is a batch
			before := p.cursor.Offset
			if err = p.step(); err != nil {
				break
			} else if p.ready {
				return 0, nil
			}
			r.progressed = r.progressed || p.cursor.Offset != before
			r.unpacked -= p.batch.size
			p.batch, p.head, p.emptySince = batch{}, entry{}, time.Now()
		}
		if len(p.current.batches) == 0 {
			if coming := r.nextChunk(p); len(p.current.batches) == 0 {
				if !coming {
					return 0, nil
				}
				return max(mergeWait-time.Since(p.emptySince), 0), nil
			}
		}
		if r.unpacked >= maxUnpacked {
			return 0, nil
		}
		p.batch, err = p.current.unpack(r.decompressor)
		r.unpacked += p.batch.size
	}
	return 0, fmt.Errorf("%s offset %d: %w", p.source.Name, p.cursor.Offset, err)
}

// nextChunk replaces the partition's spent chunk, and reports whether a fetch is about to bring more.
func (r *reader) nextChunk(p *partition) (coming bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.current.size > 0 || p.waiting.size > 0 {
		r.fetched -= p.current.size
		p.current, p.waiting = p.waiting, chunk{}
		for _, f := range r.fetchers {
			chans.Nudge(f.room)
		}
	}
	return p.fetchFrom < p.stable && r.fetched < maxFetched
}
