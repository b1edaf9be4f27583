package engine

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/decode"
)

// A field is reported as missing once it has been absent for this many records and this long, or when the input ends.
const (
	missingRecords = 20
	missingFor     = int64(30 * time.Second)
	maxSamples     = 64
	maxSeenNames   = 256
)

// missingFields watches for fields that an actor asks for and no record has: most likely a typing error.
type missingFields struct {
	fields  []int
	seen    []string
	records int
	since   int64
}

func newMissingFields(fields []string) (u missingFields) {
	for i, field := range fields {
		if !strings.HasPrefix(field, "@brume_") { // Brume marks only some records with these.
			u.fields = append(u.fields, i)
		}
	}
	return u
}

func (u *missingFields) observe(rec *record.Record, row []record.Value) {
	u.fields = slices.DeleteFunc(u.fields, func(i int) bool { return row[i].Kind != record.Missing })
	if u.records++; u.records > maxSamples || len(u.fields) == 0 {
		return
	}
	for _, name := range decode.Names(rec) {
		if len(u.seen) < maxSeenNames && !slices.Contains(u.seen, name) {
			u.seen = append(u.seen, name)
		}
	}
}

func (u *missingFields) report(a *actor, s *step) {
	if len(u.fields) == 0 || u.records == 0 {
		return
	}
	if u.since == 0 {
		u.since = s.now
	}
	if !a.finished() && (u.records < missingRecords || s.now-u.since < missingFor) {
		return
	}
	for _, i := range u.fields {
		field, hint := a.desc.Fields[i], ""
		if suggest.Nearest(field, u.seen) != "" {
			hint = suggest.Hint(field, u.seen)
		}
		a.engine.cfg.Log.Warn("no record has had the field "+strconv.Quote(field)+hint,
			"node", a.name, "records", u.records, "fields_seen", suggest.List(u.seen))
	}
	*u = missingFields{}
}
