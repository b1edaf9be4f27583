package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/cluster/fleet/release"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
)

const (
	recordVersion = 1
	// maxHeld bounds the releases that are kept while each has come during the trial of the one before.
	maxHeld   = 8
	maxReason = 4000
)

// A record is all that a gateway remembers of its releases. It is stored as JSON, and replaced whole.
type record struct {
	Version int `json:"version"`
	// Tag is the one at which Attempt was found. Releases are in order only within a tag.
	Tag string `json:"tag"`
	// File is the first release's file name. A pipeline's name defaults to it, so that a later one finds the state.
	File string `json:"file,omitempty"`
	// Held ends with the release that is to run. Going back leads to the one before.
	Held []held `json:"held,omitempty"`
	// Attempt is the newest release that has been downloaded.
	Attempt *attempt `json:"attempt,omitempty"`
	// Starts counts the processes that have begun to prepare or try a release, and have not stopped in order.
	Starts int `json:"starts,omitempty"`
	// Return is set from when the gateway goes back until it takes a newer release.
	Return *retreat `json:"return,omitempty"`
}

// A held release has run.
type held struct {
	Release *release.Release `json:"release"`
	// Before has the nodes that the store knew when it took over.
	Before map[string]manifest.Identity `json:"before,omitempty"`
	// Trial is nil once it has passed, or if there is nothing to go back to.
	Trial *trial `json:"trial,omitempty"`
}

// An outcome is as in client.Attempt.
type outcome string

const (
	downloading outcome = "downloading"
	preparing   outcome = "preparing"
	onTrial     outcome = "trial"
	good        outcome = "good"
	refused     outcome = "refused"
	failed      outcome = "failed"
	rolledBack  outcome = "rolled_back"
)

type attempt struct {
	Release *release.Release `json:"release"`
	At      time.Time        `json:"at"`
	Outcome outcome          `json:"outcome"`
	Reason  string           `json:"reason,omitempty"`
}

var errDamagedRecord = errors.New("it is damaged")

func parseRecord(text []byte) (r record, _ error) {
	var head struct{ Version int }
	if json.Unmarshal(text, &head) == nil && head.Version > recordVersion {
		return record{}, fmt.Errorf("it is in format %d, and this Brume reads format %d; use a newer Brume",
			head.Version, recordVersion)
	}
	if json.Unmarshal(text, &r) != nil || r.Version < 1 || r.Attempt != nil && r.Attempt.Release == nil ||
		slices.ContainsFunc(r.Held, func(h held) bool { return h.Release == nil }) {
		return record{}, errDamagedRecord
	}
	return r, nil
}

func (r record) encode() []byte {
	r.Version = recordVersion
	text, _ := json.MarshalIndent(r, "", "  ") // Its numbers are finite.
	return append(text, '\n')
}

// back returns the release that is so many steps back, or the zero value.
func (r *record) back(steps int) held {
	if steps >= len(r.Held) {
		return held{}
	}
	return r.Held[len(r.Held)-1-steps]
}

func (r *record) current() *release.Release  { return r.back(0).Release }
func (r *record) previous() *release.Release { return r.back(1).Release }
func (r *record) trial() *trial              { return r.back(0).Trial }

// attempted returns the release of the last attempt if that has the given outcome, or else nil.
func (r *record) attempted(o outcome) *release.Release {
	if r.Attempt == nil || r.Attempt.Outcome != o {
		return nil
	}
	return r.Attempt.Release
}

// newest returns the release that one at the tag must be newer than, or nil.
func (r *record) newest(tag string) *release.Release {
	switch {
	case tag != r.Tag:
		return nil
	case r.Attempt != nil:
		return r.Attempt.Release
	}
	return r.current()
}

// note says what has become of a release. It leaves alone the attempt of another.
func (r *record) note(subject *release.Release, o outcome, reason error) {
	if r.Attempt != nil && !subject.Is(r.Attempt.Release) {
		return
	}
	r.Attempt = &attempt{Release: subject, At: time.Now().UTC(), Outcome: o}
	if reason != nil {
		r.Attempt.Reason = clip(reason)
	}
}

func clip(err error) string {
	text := err.Error()
	return strings.ToValidUTF8(text[:min(len(text), maxReason)], "")
}

// push makes a release the current one.
func (r *record) push(h held) {
	if len(r.Held) == 0 {
		r.File = h.Release.Name
	}
	r.Held, r.Return = append(slices.Clone(r.Held), h), nil
	if len(r.Held) > maxHeld { // The first two include the last good one.
		r.Held = slices.Delete(r.Held, 2, 3)
	}
}

// pass ends the current release's trial. It keeps one more release, for a rollback.
func (r *record) pass() {
	r.Held, r.Starts = slices.Clone(r.Held[max(0, len(r.Held)-2):]), 0
	for i := range r.Held {
		r.Held[i].Trial = nil
	}
	r.note(r.current(), good, nil)
}

// forgetUntrusted removes the releases that none of the keys has signed, and returns those that had run.
func (r *record) forgetUntrusted(keys release.Keys) (gone []*release.Release) {
	if r.Attempt != nil && !keys.Signed(r.Attempt.Release) {
		r.Attempt = nil
	}
	if now := r.current(); now != nil && !keys.Signed(now) {
		r.Return = &retreat{Mended: true}
	}
	r.Held = slices.DeleteFunc(r.Held, func(h held) bool {
		if keys.Signed(h.Release) {
			return false
		}
		gone = append(gone, h.Release)
		return true
	})
	if len(r.Held) > 0 {
		r.Held[0].Trial = nil
	}
	return gone
}
