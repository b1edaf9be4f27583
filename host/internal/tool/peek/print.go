package peek

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// maxShown bounds the bytes shown of one payload.
const maxShown = 4 << 10

// A printer writes records and rejects, a paragraph each, until it has written count.
type printer struct {
	out   io.Writer
	spec  *pipeline.Input
	count int
	Result
}

func (w *printer) full() bool { return w.Records+w.Rejects >= w.count }

func (w *printer) batch(b *record.Batch) (err error) {
	for i, rejects := 0, b.Rejects; err == nil && !w.full(); {
		switch {
		case len(rejects) > 0 && rejects[0].Before <= i:
			err, rejects = w.reject(&rejects[0]), rejects[1:]
		case i < len(b.Records):
			err, i = w.record(&b.Records[i]), i+1
		default:
			return nil
		}
	}
	return err
}

func (w *printer) record(rec *record.Record) error {
	payload, err := rec.Bytes()
	if err != nil {
		return w.reject(&record.Reject{Message: record.Message{Payload: rec.Payload, Origin: rec.Origin}, Cause: err})
	}
	w.Records++
	key := strconv.Quote(string(rec.Key))
	if len(w.spec.Key) == 0 {
		key = "none"
	}
	when := string(record.AppendTime(nil, rec.Time))
	if zone := w.spec.TimeZone; rec.Time == rec.Arrival {
		when += " (of arrival)"
	} else if zone != nil && zone != time.UTC {
		when += time.Unix(0, rec.Time).In(zone).Format(" (2006-01-02 15:04:05 -07:00)")
	}
	rows := [][2]string{{"key", key}, {"time", when}, {"fields", string(console.AppendPlainJSON(nil, cut(payload)))}}
	if !json.Valid(payload) {
		rows[2] = [2]string{"bytes", strconv.Quote(string(cut(payload)))}
	}
	for _, header := range rec.Meta {
		rows = append(rows, [2]string{"@" + console.Plain(header.Name), strconv.Quote(string(cut(header.Value)))})
	}
	return w.paragraph(rec.Origin, rows)
}

func (w *printer) reject(r *record.Reject) error {
	w.Rejects++
	return w.paragraph(r.Message.Origin, [][2]string{
		{"reject", console.Plain(r.Cause.Error())}, {"bytes", strconv.Quote(string(cut(r.Message.Payload)))},
	})
}

func (w *printer) paragraph(origin record.Origin, rows [][2]string) error {
	text := console.Plain(origin.String())
	if text == "" {
		text = w.spec.Name
	}
	for _, row := range rows {
		text += fmt.Sprintf("\n  %-6s  %s", row[0], row[1])
	}
	_, err := fmt.Fprintln(w.out, text)
	return err
}

func cut(payload []byte) []byte {
	if len(payload) <= maxShown {
		return payload
	}
	return fmt.Appendf(payload[:maxShown:maxShown], "... (%d bytes)", len(payload))
}
