package ua

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"
)

// maxNodes is the most that a request names, if the server has no lower limit.
const maxNodes = 1000

// Variables that every server has, though it may leave the limits unset.
const (
	namespaceArray           = 2255
	maxNodesPerRead          = 11705
	maxMonitoredItemsPerCall = 11714
)

const bothTimestamps = 2

// valueOf writes a ReadValueId for the whole of a node's value.
func (w writer) valueOf(id NodeID) writer {
	const valueAttribute = 13
	return w.node(id).u32(valueAttribute).null().u16(0).null()
}

// The ages that a value may have when it is read. With Cached, a server need not ask the device behind it.
const Fresh, Cached = 0, math.MaxInt32 * time.Millisecond

// Read returns the value of each node.
func (s *Session) Read(ctx context.Context, maxAge time.Duration, nodes ...NodeID) (values []Value, err error) {
	for part := range slices.Chunk(nodes, s.maxRead) {
		request := writer{}.millis(maxAge).u32(bothTimestamps).count(len(part))
		for _, id := range part {
			request = request.valueOf(id)
		}
		r, err := s.call(ctx, read, request)
		if err != nil {
			return nil, err
		}
		if r.count() != len(part) {
			return nil, errMalformed
		}
		results := valueReader{reader: r}
		for range part {
			values = append(values, results.value())
		}
		if r.err != nil {
			return nil, r.err
		}
	}
	return values, nil
}

func (s *Session) readLimits(ctx context.Context) error {
	values, err := s.Read(ctx, Fresh, Standard(maxNodesPerRead), Standard(maxMonitoredItemsPerCall))
	if err != nil {
		return err
	}
	for i, limit := range []*int{&s.maxRead, &s.maxMonitor} {
		if n, err := strconv.Atoi(string(values[i].JSON)); err == nil && n > 0 {
			*limit = min(n, maxNodes)
		}
	}
	return nil
}

// Namespaces returns the URI of each namespace, by its index.
func (s *Session) Namespaces(ctx context.Context) (uris []string, err error) {
	values, err := s.Read(ctx, Fresh, Standard(namespaceArray))
	if err != nil {
		return nil, err
	}
	if len(values[0].JSON) > 1<<20 || json.Unmarshal(values[0].JSON, &uris) != nil || len(uris) == 0 {
		return nil, errors.New("the server does not list its namespaces")
	}
	return uris[:min(len(uris), 1<<16)], nil
}
