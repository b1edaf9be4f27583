package opcua

import (
	"context"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/opcua/ua"
)

// retryEvery is how often missing nodes are asked for again, and the namespaces and the quiet tags checked.
var retryEvery = 3 * time.Second

const (
	// firstValuesWait is how long new items' first values are waited for, so that they can be put in order together.
	firstValuesWait = 2 * time.Second
	// After firstValuesLimit, a tag that has had no value is reported as bad.
	firstValuesLimit = 15 * time.Second
	// No more messages are fetched for a batch that has maxBatch changes, or maxBatchBytes of values.
	maxBatch, maxBatchBytes = 1 << 18, 16 << 20
	// A queue of longQueue or more that arrives full has overflowed, though some servers do not say so.
	longQueue = 10
)

// A subscriber has the server watch the tags.
type subscriber struct {
	*source
	subscription *ua.Subscription
	items        []item
	retryAt      time.Time
	// awaited counts the items that have not sent their first value, and added is when the last was made.
	awaited int
	added   time.Time
	// fetched is when the server's queues were last emptied.
	fetched time.Time
	// audited is the last item that an audit looked at, and alarmed says that the audit found something amiss.
	audited int
	alarmed bool
}

// An item is a tag as the server monitors it.
type item struct {
	ua.Item
	monitored, awaited bool
	// gone says that its node has been deleted. Not every server goes on with the item when the node is back.
	gone bool
	// digest is that of its last value, and 0 if the tag has had none in this subscription.
	digest uint64
	// heard says that it has reported since the last audit. doubted is when an audit found another value, if one has.
	heard   bool
	doubted time.Time
	// overflowed says that its queue has, in the latest message.
	overflowed bool
}

// resume brings the board up to date, since the server will send only what has changed.
func (s *subscriber) resume(ctx context.Context) error {
	if s.subscription == nil || s.retryAt.IsZero() { // It is not known what the server has set up.
		return ua.ErrSessionLost
	}
	changes, err := s.readAll(ctx, ua.Cached)
	for _, c := range changes {
		if !c.Status.IsBad() && s.items[c.tag].monitored {
			s.board.Set(s.tags[c.tag].name, c.time(s.session.Time()), c.JSON, c.quality())
		}
	}
	return err
}

func (s *subscriber) next(ctx context.Context) (changes []change, err error) {
	if s.subscription == nil {
		if s.subscription, err = s.session.Subscribe(ctx, min(s.every, contactEvery)); err != nil {
			return nil, err
		}
	}
	if time.Now().After(s.retryAt) {
		if changes, err = s.monitor(ctx); err != nil {
			return nil, err
		}
	}
	for size := 0; len(changes) < maxBatch && size < maxBatchBytes; {
		m, err := s.subscription.Fetch(ctx)
		if err != nil {
			return changes, err
		}
		queued := map[uint32]uint32{}
		for _, c := range m.Changes {
			if c.Handle < uint32(len(s.items)) && s.items[c.Handle].monitored {
				queued[c.Handle]++
				changes, size = s.add(changes, c, queued[c.Handle]), size+len(c.JSON)
			}
		}
		if !m.More && (s.awaited == 0 || time.Since(s.added) > firstValuesWait) {
			s.fetched = time.Now()
			break
		}
	}
	return changes, nil
}

// add takes the nth change of an item in one message.
func (s *subscriber) add(changes []change, c ua.Change, nth uint32) []change {
	it := &s.items[c.Handle]
	if c.Status.Code() == ua.BadWaitingForInitialData && it.awaited { // The value will follow, or a worse status.
		return changes
	}
	if nth == 1 {
		it.overflowed = false
	}
	if !it.overflowed && (c.Status.Overflowed() || nth == it.QueueSize && nth >= longQueue) {
		if it.overflowed = true; s.counts.overflows.Add(1) == 1 {
			s.client.access.Log.Warn("the server's queue overflowed, and changes are lost; raise queue_size or every",
				"tag", s.tags[c.Handle].name, "queue_size", it.QueueSize)
		}
	}
	added := change{int(c.Handle), c.Value, it.digest == 0}
	s.await(it, false)
	it.gone, it.digest, it.heard, it.doubted = isMissing(c.Status), added.digest(), true, time.Time{}
	return append(changes, added)
}

func (s *subscriber) await(it *item, awaited bool) {
	if it.awaited {
		s.awaited--
	}
	if it.awaited = awaited; awaited {
		s.awaited++
	}
}

// monitor gives an item to each tag that has none for its present node. It returns a bad value for each that fails.
func (s *subscriber) monitor(ctx context.Context) (failed []change, err error) {
	if err := s.updateNamespaces(ctx); err != nil {
		return nil, err
	}
	if err := s.audit(ctx); err != nil {
		return nil, err
	}
	var wanted []ua.Item
	var outdated []uint32
	for i := range s.items {
		it := &s.items[i]
		node, known := s.namespaces.resolve(s.tags[i].node)
		if it.awaited && s.fetched.Sub(s.added) > firstValuesLimit {
			failed = s.add(failed, ua.Change{Handle: uint32(i), Value: ua.Value{Status: ua.BadNoCommunication}}, 1)
		}
		if it.monitored && !it.gone && it.Node == node {
			continue
		}
		if it.monitored {
			outdated = append(outdated, it.ID)
		}
		s.await(it, false)
		if *it = (item{digest: it.digest}); known {
			wanted = append(wanted, ua.Item{Node: node, Handle: uint32(i)})
		} else {
			failed = append(failed, change{tag: i, Value: ua.Value{Status: ua.BadNodeIDUnknown}})
		}
	}
	s.retryAt = time.Time{}
	if err := s.subscription.Remove(ctx, outdated); err != nil {
		return nil, err
	}
	if err := s.subscription.Monitor(ctx, wanted, s.every, s.queueSize); err != nil {
		return nil, err
	}
	for _, result := range wanted {
		if result.Status.IsBad() {
			failed = append(failed, change{tag: int(result.Handle), Value: ua.Value{Status: result.Status}})
			continue
		}
		it := &s.items[result.Handle]
		it.Item, it.monitored, s.added = result, true, time.Now()
		s.await(it, true)
		s.namespaces.found(s.tags[result.Handle].node)
	}
	s.retryAt = time.Now().Add(retryEvery)
	return failed, nil
}
