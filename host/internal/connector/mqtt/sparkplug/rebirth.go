package sparkplug

import (
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// The pause between two requests to a node doubles from leastPause to mostPause while they keep being needed.
// A birth is a node's largest message, and would only add to the losses of a bad link.
const (
	leastPause, mostPause = time.Second, 5 * time.Minute
	// answerWait is the least pause after a request that has had no answer.
	answerWait = 30 * time.Second
	// urgentPause is the longest pause if the node's own birth may have been lost.
	urgentPause = 10 * time.Second
)

// rebirth paces the requests to one node.
type rebirth struct {
	wanted, urgent, unanswered bool
	why                        string
	// asked is the host's watched at the last request. pause is 0 before the first.
	asked, pause time.Duration
}

// allowed returns when the next request may be made.
func (r *rebirth) allowed() time.Duration {
	switch {
	case r.unanswered:
		return r.asked + max(r.pause, answerWait)
	case r.urgent:
		return r.asked + min(r.pause, urgentPause)
	}
	return r.asked + r.pause
}

func (n *node) wantRebirth(why string) {
	if !n.rebirth.wanted && !n.host.options.Passive {
		n.rebirth.wanted, n.rebirth.why = true, why
		n.touch()
		n.wait()
	}
}

func (n *node) askIfDue() {
	h, r := n.host, &n.rebirth
	if !r.wanted || h.watched < r.allowed() {
		return
	}
	if r.unanswered {
		h.options.Log.Warn("a Sparkplug node has not answered a request for its births, so asking again; "+
			"see that the broker lets this client publish to the topic", "topic", n.topic("NCMD"), "cause", r.why)
	} else {
		h.options.Log.Info("asking a Sparkplug node for its births", "edge_node", n.String(), "cause", r.why)
	}
	if r.pause = min(max(2*r.pause, leastPause), mostPause); h.watched-r.asked > 2*r.pause+time.Minute {
		r.pause = leastPause
	}
	r.wanted, r.urgent, r.unanswered, r.asked = false, false, true, h.watched
	h.requests.Add(1)
	h.out.Rebirths = append(h.out.Rebirths, n.topic("NCMD"))
	n.touch()
}

// RebirthRequest returns the command that makes a node send its births again.
func RebirthRequest(now time.Time) []byte {
	number := func(dst []byte, field protowire.Number, n uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), n)
	}
	nested := func(dst []byte, field protowire.Number, data []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(dst, field, protowire.BytesType), data)
	}
	millis := uint64(now.UnixMilli())
	m := number(nested(nil, 1, []byte(rebirthName)), 3, millis)
	m = number(number(m, 4, uint64(booleanType)), 14, 1)
	return nested(number(nil, 1, millis), 2, m)
}
