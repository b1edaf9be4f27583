package opcua

import (
	"context"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/opcua/ua"
)

// maxAudited is how many quiet tags an audit reads, unless the one before found something amiss.
const maxAudited = 1000

// audit finds the items that have died without a word, as they do on some servers when a download replaces their nodes.
// It reads quiet tags in turn. An item is gone if its node is, or if it fails to report the value that was read.
func (s *subscriber) audit(ctx context.Context) error {
	var quiet []*item
	var nodes []ua.NodeID
	all := s.alarmed
	s.alarmed = false
	for i, start := 0, s.audited; i < len(s.items); i++ {
		n := (start + 1 + i) % len(s.items)
		switch it := &s.items[n]; {
		case it.heard || !it.monitored || it.awaited:
			it.heard = false
		case !it.doubted.IsZero():
			// It has had time to be sampled and fetched. Time in which nothing was fetched does not count.
			it.gone = s.fetched.Sub(it.doubted) > 2*s.every+contactEvery
			s.alarmed = s.alarmed || it.gone
		case len(quiet) < maxAudited || all:
			quiet, nodes, s.audited = append(quiet, it), append(nodes, it.Node), n
		}
	}
	values, err := s.session.Read(ctx, ua.Cached, nodes...)
	for i, value := range values {
		if it, found := quiet[i], (change{Value: value}); isMissing(value.Status) {
			it.gone, s.alarmed = true, true
		} else if !value.Status.IsBad() && found.digest() != it.digest {
			it.doubted = time.Now()
		}
	}
	return err
}
