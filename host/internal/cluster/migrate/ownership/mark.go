// Package ownership keeps the mark in a pipeline's folder that says whether the pipeline may run on this host.
package ownership

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/base/wire"
)

const (
	// FileName is the mark's name in the folder.
	FileName = "migration"
	version  = 1
	maxTaken = 16
)

// A Stage is how far a migration has got on one of its two hosts.
type Stage string

// The source's stages, and then the target's. The source owns the pipeline until it is Released.
const (
	Leaving  Stage = "leaving"
	Released Stage = "released"
	Left     Stage = "left"

	Copying  Stage = "copying"
	Prepared Stage = "prepared"
	Arrived  Stage = "arrived"
)

// A Mark is stored as a version byte and JSON. That of a pipeline that has never moved is zero.
type Mark struct {
	Out *Departure `json:"out,omitempty"`
	In  *Arrival   `json:"in,omitempty"`
	// Taken lists the latest migrations that brought the pipeline here, for a source that has not heard so yet.
	Taken []string `json:"taken,omitempty"`
}

// A Departure is a migration as its source knows it.
type Departure struct {
	// Stage is Leaving, Released or Left.
	Stage   Stage       `json:"stage"`
	To      Destination `json:"to"`
	StoreID string      `json:"store_id"`
	At      time.Time   `json:"at"`
}

// A Destination is how the source reaches the target, also after a restart.
type Destination struct {
	URL    string `json:"url"`
	CA     string `json:"ca,omitempty"`
	Ticket Ticket `json:"ticket"`
}

// A Ticket names a migration. Its secret is kept until the target has heard of the release.
type Ticket struct {
	ID     string `json:"id"`
	Secret string `json:"secret"`
}

// An Arrival is a migration as its target knows it.
type Arrival struct {
	// Stage is Copying, Prepared or Arrived.
	Stage   Stage  `json:"stage"`
	ID      string `json:"id"`
	From    string `json:"from"`
	StoreID string `json:"store_id"`
	// PackDigest is the SHA-256 of the pipeline and its modules, which are kept beside the mark.
	PackDigest string `json:"pack_digest"`
}

// Gone reports whether this host has released the pipeline, and has not been given it back.
func (m *Mark) Gone() bool { return m.Out != nil && m.Out.Stage != Leaving }

// Awaited reports whether the folder holds a copy that its source has not released.
func (m *Mark) Awaited() bool { return m.In != nil && m.In.Stage != Arrived }

// Take makes this host the owner of the pipeline that has been prepared.
func (m *Mark) Take() {
	m.In.Stage, m.Out = Arrived, nil
	m.Taken = append(m.Taken[max(0, len(m.Taken)+1-maxTaken):], m.In.ID)
}

// Elsewhere is the error that says that another host owns the pipeline, and what to do.
type Elsewhere string

func (e Elsewhere) Error() string { return string(e) }

// Check returns an Elsewhere unless the pipeline in dir, which has this mark, may run.
func (m *Mark) Check(dir string) error {
	switch {
	case m.Awaited():
		return Elsewhere(fmt.Sprintf("it is being moved here from %s, which has not released it; "+
			"start this host with --accept, and run `brume migrate` again", m.In.From))
	case m.Gone():
		return Elsewhere(fmt.Sprintf("it was moved to %s at %s, and no longer runs here; "+
			"take it off this command line, or bring it back with `brume migrate`. "+
			"Only if that host is lost for good, delete %s to go on from the state that it left with",
			m.Out.To.URL, m.Out.At.UTC().Format(time.RFC3339), filepath.Join(dir, FileName)))
	}
	return nil
}

func (m *Mark) encode() []byte {
	text, _ := json.Marshal(m) // It holds only strings and a time of this clock's.
	return append([]byte{version}, text...)
}

func decode(data []byte) (*Mark, error) {
	text, err := wire.Body(data, version)
	if err != nil {
		return nil, err
	}
	m := new(Mark)
	if err := json.Unmarshal(text, m); err != nil {
		return nil, wire.ErrMalformed
	}
	if m.Out != nil && !slices.Contains([]Stage{Leaving, Released, Left}, m.Out.Stage) ||
		m.In != nil && !slices.Contains([]Stage{Copying, Prepared, Arrived}, m.In.Stage) {
		return nil, errors.New("it names an unknown stage")
	}
	return m, nil
}
