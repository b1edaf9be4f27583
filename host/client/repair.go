package client

import (
	"context"
	"encoding/json"
	"net/url"
	"strconv"
	"time"
)

// A DeadLetter is a stored record that a node could not decode, process or deliver, or that came too late.
type DeadLetter struct {
	Number   int64     `json:"number"`
	FailedAt time.Time `json:"failed_at"`
	Node     string    `json:"node"`
	Error    string    `json:"error"`
	Origin   string    `json:"origin,omitempty"`
	Key      string    `json:"key,omitempty"`
	Time     time.Time `json:"time,omitzero"`
	// Payload has the original bytes if they are text, and otherwise PayloadBase64 has. Size is their whole length.
	Payload       string `json:"payload,omitempty"`
	PayloadBase64 string `json:"payload_base64,omitempty"`
	Size          int    `json:"size"`
	Late          bool   `json:"late"`
	// Replayable is false for a timer, and for a record that was not read whole.
	Replayable bool `json:"replayable"`
}

// A LetterFilter picks the dead letters that meet all of its conditions. The zero value picks all.
type LetterFilter struct {
	// Numbers must all be there. A list that is empty but not nil is refused.
	Numbers []int64 `json:"numbers,omitzero"`
	// Through is the highest number. It spares the letters that have come since a listing.
	Through int64  `json:"through,omitempty"`
	Node    string `json:"node,omitempty"`
	Key     string `json:"key,omitempty"`
	// Error is a part of the error's text, in any case.
	Error string `json:"error,omitempty"`
	// Late picks only the late records, or if it is false only the others.
	Late *bool `json:"late,omitempty"`
	// Since and Until bound when they failed. Until is left out.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// A LetterQuery asks for one page of dead letters.
type LetterQuery struct {
	LetterFilter
	// Cursor is the Next of the page before.
	Cursor int64
	// Newest lists the newest first.
	Newest bool
	// Limit is from 1 to 1000, and by default 100.
	Limit int
	// MaxPayload, if set, cuts each payload to so many bytes.
	MaxPayload int
}

// DeadLetters is one page of them. It may be short, or empty, though another follows.
type DeadLetters struct {
	Letters []DeadLetter `json:"letters"`
	// Next is the cursor for the next page, if there is one.
	Next int64 `json:"next,omitempty"`
	// Elsewhere counts the partitions that other hosts have, where state is in Kafka. Their letters are left out.
	Elsewhere int `json:"elsewhere,omitempty"`
}

// Replayed is the answer to a replay.
type Replayed struct {
	Replayed int64 `json:"replayed"`
	// FailedAgain counts the new dead letters that came of them. An output may refuse more later.
	FailedAgain int64 `json:"failed_again"`
	// Left counts those that stay, since they are not replayable or their node is not in the pipeline.
	Left      int64 `json:"left"`
	Elsewhere int   `json:"elsewhere,omitempty"`
}

// Discarded is the answer to a discard.
type Discarded struct {
	Discarded int64 `json:"discarded"`
	Elsewhere int   `json:"elsewhere,omitempty"`
}

// A Reload says what becomes of nodes' stored data between two versions, in the order of the fields.
type Reload struct {
	Drop   []string   `json:"drop,omitempty"`
	Rename []Renaming `json:"rename,omitempty"`
	Keep   []string   `json:"keep,omitempty"`
}

// A Renaming gives a node's data to its new name.
type Renaming struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// A Decision is one that a reload needs about a node's data.
type Decision struct {
	Node string `json:"node"`
	// Kind is "input", "actor" or "output".
	Kind string `json:"kind"`
	// Choices has those of "keep", "rename" and "drop" that settle it.
	Choices []string `json:"choices"`
	// RenameTo lists the new version's nodes that are of this kind, and new.
	RenameTo []string `json:"rename_to,omitempty"`
}

func (q LetterQuery) encode() string {
	values := url.Values{}
	for _, number := range q.Numbers {
		values.Add("number", strconv.FormatInt(number, 10))
	}
	for name, text := range map[string]string{"node": q.Node, "key": q.Key, "error": q.Error} {
		if text != "" {
			values.Set(name, text)
		}
	}
	for name, n := range map[string]int64{
		"through": q.Through, "cursor": q.Cursor, "limit": int64(q.Limit), "max_payload": int64(q.MaxPayload),
	} {
		if n != 0 {
			values.Set(name, strconv.FormatInt(n, 10))
		}
	}
	for name, t := range map[string]time.Time{"since": q.Since, "until": q.Until} {
		if !t.IsZero() {
			values.Set(name, t.Format(time.RFC3339Nano))
		}
	}
	if q.Late != nil {
		values.Set("late", strconv.FormatBool(*q.Late))
	}
	if q.Newest {
		values.Set("newest", "true")
	}
	return values.Encode()
}

// DeadLetters returns one page of a pipeline's dead letters.
func (c *Client) DeadLetters(ctx context.Context, pipeline string, q LetterQuery) (DeadLetters, error) {
	return call[DeadLetters](ctx, c, get(pipelinePath(pipeline)+"/dead-letters?"+q.encode()))
}

// Replay gives dead letters to their nodes again. Each leaves the store in the commit that holds what came of it.
func (c *Client) Replay(ctx context.Context, pipeline string, f LetterFilter) (Replayed, error) {
	return postSlow[Replayed](ctx, c, pipelinePath(pipeline)+"/dead-letters/replay", f)
}

// Discard removes dead letters for good.
func (c *Client) Discard(ctx context.Context, pipeline string, f LetterFilter) (Discarded, error) {
	return postSlow[Discarded](ctx, c, pipelinePath(pipeline)+"/dead-letters/discard", f)
}

// ReloadWith is Reload that also keeps, drops or renames stored data. If more is to be decided, its *Error says what.
func (c *Client) ReloadWith(ctx context.Context, pipeline string, r Reload) (Pipeline, error) {
	return postSlow[Pipeline](ctx, c, pipelinePath(pipeline)+"/reload", r)
}

// CheckReload returns the error with which ReloadWith would be refused, and changes nothing.
func (c *Client) CheckReload(ctx context.Context, pipeline string, r Reload) (Pipeline, error) {
	return postSlow[Pipeline](ctx, c, pipelinePath(pipeline)+"/reload/check", r)
}

func postSlow[Answer, Body any](ctx context.Context, c *Client, path string, body Body) (none Answer, _ error) {
	text, err := json.Marshal(body)
	if err != nil {
		return none, err
	}
	return call[Answer](ctx, c,
		request{method: "POST", path: path, body: text, contentType: "application/json", slow: true})
}
