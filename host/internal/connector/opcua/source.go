package opcua

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/opcua/ua"
	"github.com/brume-edge/brume/host/internal/core/tag"
)

// contactEvery is the longest that a source leaves the server alone, so that it soon notices a dead link.
const contactEvery = time.Second

// A change is what the server said of a tag.
type change struct {
	tag int
	ua.Value
	// first says that it follows a time in which the tag was not watched.
	first bool
}

// A method gets changes from a session, by a subscription or by polls.
type method interface {
	// next returns those since the last call, after at most about contactEvery. It may return some with an error.
	next(context.Context) ([]change, error)
	// resume is called when the session goes on over a new connection.
	resume(context.Context) error
}

// A source keeps a session with the server.
type source struct {
	settings
	client     *client
	namespaces namespaces
	board      *tag.Board
	counts     *counts

	// session is nil until there is one. It is kept while the connection is down, since the server keeps it too.
	session *ua.Session
	method  method
	// failure is one that came with the last changes.
	failure error
	// pollAt is when the next poll is due. It outlasts a session, so that the polls of an outage count as missed.
	pollAt time.Time
}

// counts has what went wrong in this run.
type counts struct{ disconnects, gaps, overflows, missedPolls atomic.Int64 }

// next connects if need be, and returns the next changes, which may be none, with the server's time.
func (s *source) next(ctx context.Context) (changes []change, now int64, err error) {
	if s.failure == nil {
		if err := s.connect(ctx); err != nil {
			return nil, 0, err
		}
		if changes, s.failure = s.method.next(ctx); s.failure == nil || len(changes) > 0 {
			return changes, s.session.Time(), nil
		}
	}
	if err, s.failure = s.failure, nil; ctx.Err() != nil {
		return nil, 0, ctx.Err()
	}
	s.board.Outdate()
	if s.counts.disconnects.Add(1); s.session.Connected() { // Then it is the session that has failed.
		s.abandon(ctx)
	}
	return nil, 0, fmt.Errorf("%s: %w", s.client.URL, err)
}

func (s *source) connect(ctx context.Context) (err error) {
	if s.session != nil && !s.session.Connected() {
		if err = s.session.Resume(ctx); err == nil {
			err = s.method.resume(ctx)
		} else if !errors.Is(err, ua.ErrSessionLost) {
			return fmt.Errorf("%s: %w", s.client.URL, err)
		}
		if err != nil {
			s.abandon(ctx)
		}
	}
	if s.session != nil {
		return nil
	}
	if s.session, err = s.client.connect(ctx); err != nil {
		return err
	}
	if s.poll {
		s.method = &poller{source: s, first: true}
	} else {
		s.method = &subscriber{source: s, items: make([]item, len(s.tags))}
	}
	return nil
}

// abandon gives up the session, and with it the changes that the server held.
func (s *source) abandon(ctx context.Context) {
	s.counts.gaps.Add(1)
	s.close(ctx)
}

func (s *source) close(ctx context.Context) {
	if s.session != nil {
		s.session.Close(ctx)
		s.session = nil
	}
}

func (s *source) updateNamespaces(ctx context.Context) error {
	uris, err := s.session.Namespaces(ctx)
	if err == nil {
		s.namespaces.update(uris)
	}
	return err
}

// readAll returns the present value of every tag.
func (s *source) readAll(ctx context.Context, maxAge time.Duration) ([]change, error) {
	if err := s.updateNamespaces(ctx); err != nil {
		return nil, err
	}
	changes := make([]change, len(s.tags))
	var nodes []ua.NodeID
	var asked []int
	for i, t := range s.tags {
		changes[i] = change{tag: i, Value: ua.Value{Status: ua.BadNodeIDUnknown}}
		if node, ok := s.namespaces.resolve(t.node); ok {
			nodes, asked = append(nodes, node), append(asked, i)
		}
	}
	values, err := s.session.Read(ctx, maxAge, nodes...)
	if err != nil {
		return nil, err
	}
	for i, value := range values {
		if changes[asked[i]].Value = value; !isMissing(value.Status) {
			s.namespaces.found(s.tags[asked[i]].node)
		}
	}
	return changes, nil
}

func isMissing(status ua.Status) bool {
	return status.Code() == ua.BadNodeIDUnknown || status.Code() == ua.BadNodeIDInvalid
}
