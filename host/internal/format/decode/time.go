package decode

import (
	"errors"
	"fmt"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// year2000 is the time before which a number may be a date in another spelling.
const year2000 = 946684800e9

// setTime reads the time of the batch's last record.
func (d *Decoder) setTime(rec *record.Record, row []record.Value) (err error) {
	v := &row[d.timeAt]
	if v.Kind == record.Missing {
		return &MissingError{"time", d.opts.Time}
	}
	if d.moreTimeAt != nil {
		if v, err = d.joinTime(row); err != nil {
			return err
		}
	}
	var local bool
	if rec.Time, local, err = d.times.Read(*v); err != nil {
		return d.timeError(err)
	}
	if rec.Time >= year2000 {
		d.history.dated = true
	} else if err := d.checkEarly(rec, *v); err != nil {
		return err
	}
	if local && !d.opts.TimeOnly {
		if change := d.changes.near(rec.Time); change.shift != 0 {
			d.local = append(d.local, localTime{len(d.batch.Records) - 1, hashKey(rec.Key), rec.Time, change})
		}
	}
	return nil
}

// joinTime returns the text of the time's fields, with spaces between them.
func (d *Decoder) joinTime(row []record.Value) (*record.Value, error) {
	text := record.AppendTimeText(d.joined.Bytes[:0], row[d.timeAt])
	empty := len(text) == 0
	for i, at := range d.moreTimeAt {
		if row[at].Kind == record.Missing {
			return nil, &MissingError{"time", d.opts.MoreTime[i]}
		}
		before := len(text) + 1
		text = record.AppendTimeText(append(text, ' '), row[at])
		empty = empty || len(text) == before
	}
	if d.joined = record.TextValue(text); empty {
		return nil, d.timeError(errors.New("one of these fields is empty"))
	}
	return &d.joined, nil
}

func (d *Decoder) timeError(err error) error {
	if len(d.opts.MoreTime) == 0 {
		return fmt.Errorf("time = %q: %w", d.opts.Time, err)
	}
	return fmt.Errorf(`time = [%q, "%s"]: %w`, d.opts.Time, strings.Join(d.opts.MoreTime, `", "`), err)
}

// checkEarly stops the input at a time before 2000 that may be a recent date in another spelling.
// A count that has climbed to such a number is in no doubt.
func (d *Decoder) checkEarly(rec *record.Record, v record.Value) error {
	h := d.history
	if rec.Time > h.countsTo && !d.opts.TimeOnly {
		if err := d.times.Doubt(v, rec.Time); err != nil {
			// Among devices that send dates, one whose clock was never set must not stop the others.
			if err = d.timeError(err); d.stop == nil && (!h.dated || inFile(rec)) {
				d.stop = stream.Fatal(atOrigin(rec.Origin, err))
			}
			return err
		}
		// A spreadsheet's days from 1950 on are no sign of a count.
		const from, to = 18264e9, 36526e9
		if rec.Time >= from && rec.Time < to {
			return nil
		}
	}
	h.Saw(rec.Time)
	return nil
}

func inFile(rec *record.Record) bool {
	return rec.Origin.Source != nil && rec.Origin.Source.Unit == "line"
}

func atOrigin(origin record.Origin, err error) error {
	if origin.Source == nil {
		return err
	}
	return fmt.Errorf("%s: %w", origin, err)
}
