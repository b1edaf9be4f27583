package registry

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/base/retry"
)

const (
	// prefixSize is that of Confluent's framing: a zero and a schema's id.
	prefixSize = 5
	// maxKnown bounds the answers in memory.
	maxKnown = 256
	// unknownFor is how long an id is taken to be unknown before the registry is asked again.
	unknownFor = 10 * time.Second
	// The waits between requests to a registry that is down.
	firstRetry, lastRetry = 100 * time.Millisecond, 30 * time.Second
)

// ErrNotFramed is the error for a message that names no schema.
var ErrNotFramed = errors.New("the message does not begin with a zero byte and a schema's id; " +
	"if its sender uses no registry, set schema alone")

// IsFramed reports whether a message begins with a schema's id.
func IsFramed(message []byte) bool { return len(message) >= prefixSize && message[0] == 0 }

// An answer is a schema, or why there is none and since when.
type answer[S any] struct {
	schema S
	err    error
	at     time.Time
}

// Unframe returns the schema of a message that IsFramed, and what follows the id. It looks in memory, on disk and in
// the registry. While that is needed and down, it waits for it or for ctx.
func (r *Client[S]) Unframe(ctx context.Context, message []byte, log *slog.Logger) (s S, body []byte, err error) {
	id := binary.BigEndian.Uint32(message[1:])
	if known, ok := r.known[id]; ok && (known.err == nil || time.Since(known.at) < unknownFor) {
		return known.schema, message[prefixSize:], known.err
	}
	name := "id-" + strconv.FormatUint(uint64(id), 10)
	text, _ := r.cache.get(name)
	if text != "" {
		s, err = r.language.Parse(text)
	}
	if text == "" || err != nil {
		if text, s, err = r.await(ctx, id, log); err == nil {
			if err := r.cache.put(name, text, id); err != nil {
				log.Warn("cannot keep a schema on disk, so the next start will need the registry",
					"id", id, "error", err)
			}
		} else if ctx.Err() != nil {
			return s, nil, ctx.Err()
		}
	}
	r.remember(id, answer[S]{s, err, time.Now()})
	return s, message[prefixSize:], err
}

// remember forgets an unknown id first, so that a flood of those cannot push out the schemas.
func (r *Client[S]) remember(id uint32, a answer[S]) {
	if len(r.known) == maxKnown {
		var victim uint32
		for victim = range r.known {
			if r.known[victim].err != nil {
				break
			}
		}
		delete(r.known, victim)
	}
	r.known[id] = a
}

// await asks until the registry gives a schema or says that it has none.
func (r *Client[S]) await(ctx context.Context, id uint32, log *slog.Logger) (string, S, error) {
	for pauses := retry.Backoff(firstRetry, lastRetry); ; {
		text, s, err := r.fetch(ctx, id)
		if _, final := errors.AsType[unusableError](err); final || err == nil || ctx.Err() != nil {
			return text, s, err
		}
		wait := pauses.NextBackOff().Round(time.Millisecond)
		log.Warn("waiting for a schema; nothing is dropped", "id", id, "error", err, "retry_in", wait)
		if !chans.Sleep(ctx, wait) {
			return "", s, ctx.Err()
		}
	}
}

func (r *Client[S]) fetch(ctx context.Context, id uint32) (text string, s S, err error) {
	var found sr.Schema
	// SchemaByID takes an int, which on 32 bits cannot hold every id.
	err = r.client.Do(ctx, http.MethodGet, fmt.Sprintf("/schemas/ids/%d", id), nil, &found)
	if response, ok := errors.AsType[*sr.ResponseError](err); ok && response.ErrorCode == codeSchemaNotFound {
		return "", s, unusableError{fmt.Errorf("schema registry %s has no schema with id %d", r.address, id)}
	} else if err != nil {
		return "", s, r.explain(err)
	}
	return r.join(ctx, id, found)
}
