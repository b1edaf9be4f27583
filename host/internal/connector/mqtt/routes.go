package mqtt

import (
	"hash/fnv"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A route is what an input has worked out about one topic, so that its next message costs one lookup.
type route struct {
	source record.Source
	hash   uint64
	// matches are the current subscriptions that cover the topic, oldest first.
	matches []*subscription
	// retired is true if a retired one does.
	retired bool
	fields  record.Meta
	// meta is the local metadata of the latest message, which had this qos and retain.
	meta   record.Meta
	qos    byte
	retain bool
}

// routes is a cache that starts afresh when it has grown to about maxRouteBytes.
type routes struct {
	byTopic map[string]*route
	bytes   int
}

const (
	maxRouteBytes = 8 << 20
	routeOverhead = 512
)

func (rs *routes) find(topic []byte, filters []filter, subscriptions []*subscription) *route {
	if r := rs.byTopic[string(topic)]; r != nil {
		return r
	}
	if rs.byTopic == nil || rs.bytes > maxRouteBytes {
		*rs = routes{byTopic: map[string]*route{}}
	}
	r := newRoute(string(topic), filters, subscriptions)
	rs.byTopic[r.source.Name] = r
	rs.bytes += routeOverhead + 3*len(topic)
	return r
}

func newRoute(topic string, filters []filter, subscriptions []*subscription) *route {
	r := &route{source: record.Source{Name: topic}, hash: hashText(topic)}
	levels := strings.Split(topic, "/")
	for _, s := range subscriptions {
		switch {
		case !s.matches(levels):
		case s.stage == retired:
			r.retired = true
		default:
			r.matches = append(r.matches, s)
		}
	}
	for _, f := range filters {
		if !f.matches(levels) {
			continue
		}
		for i, name := range f.names {
			if _, taken := r.fields.Get(name); name != "" && !taken {
				r.fields = append(r.fields, record.Header{
					Name: name, Value: []byte(levels[i]), Local: true, Field: true,
				})
			}
		}
	}
	return r
}

// local returns the metadata that the input itself gives a message.
func (r *route) local(qos byte, retain bool) record.Meta {
	if r.meta == nil || r.qos != qos || r.retain != retain {
		r.qos, r.retain = qos, retain
		r.meta = append(append(make(record.Meta, 0, 3+len(r.fields)),
			record.Header{Name: metaTopic, Value: []byte(r.source.Name), Local: true},
			record.Header{Name: metaQoS, Value: []byte{'0' + qos}, Local: true},
			record.Header{Name: metaRetained, Value: strconv.AppendBool(nil, retain), Local: true},
		), r.fields...)
	}
	return r.meta
}

// hashText is part of the stored position, and of the subscriptions that brokers hold.
func hashText(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}
