package client

import (
	"context"
	"encoding/json"
	"net/url"
	"time"
)

// A Problem is something that a person should look at.
type Problem struct {
	// Level is "error" while records are stopped, lost or mostly failing, and otherwise "warning".
	Level string `json:"level"`
	// Node is where it is: a node of the pipeline, or a member of the mesh. It is empty for the whole.
	Node string `json:"node,omitempty"`
	// Brief is a few words, such as "offline", and Text is the whole of it.
	Brief string `json:"brief"`
	Text  string `json:"text"`
}

// The levels of a Problem.
const (
	LevelError   = "error"
	LevelWarning = "warning"
)

// Alarms are the keys for which an alarm or silence actor has reported something other than normal.
type Alarms struct {
	Active int `json:"active"`
	// Latest has up to 100 of them, newest first.
	Latest []Alarm `json:"latest"`
}

// An Alarm is one key's.
type Alarm struct {
	Key string `json:"key"`
	// State is "high", "low" or "silent".
	State string    `json:"state"`
	Since time.Time `json:"since"`
	// Value is the latest reading, if there is one.
	Value json.RawMessage `json:"value,omitempty"`
}

// Keys are some of those that have committed state in an operator, in order.
type Keys struct {
	Keys []string `json:"keys"`
	// More says that others match too, or that not all could be searched in time.
	More bool `json:"more"`
}

// Keys lists up to 100 of an operator's keys that contain a text, in upper or lower case.
func (c *Client) Keys(ctx context.Context, pipeline, operator, containing string) (Keys, error) {
	path := pipelinePath(pipeline) + "/operators" + segment(operator) + "/keys?contains=" + url.QueryEscape(containing)
	return call[Keys](ctx, c, get(path))
}
