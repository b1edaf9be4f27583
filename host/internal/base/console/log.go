package console

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"
)

// NewHandler returns a log handler that writes lines such as
//
//	14:05:09 WARN press-line/cloud: cannot deliver; trying again: connection refused (records=12)
func NewHandler(out io.Writer, level slog.Leveler) slog.Handler {
	return &handler{out: out, level: level}
}

type handler struct {
	out   io.Writer
	level slog.Leveler
	attrs []slog.Attr
}

func (h *handler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level.Level() }

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &handler{h.out, h.level, slices.Concat(h.attrs, attrs)}
}

func (h *handler) WithGroup(string) slog.Handler { return h }

func (h *handler) Handle(_ context.Context, r slog.Record) error {
	var pipeline, node, cause string
	var details []string
	add := func(a slog.Attr) bool {
		switch value := a.Value.Resolve().String(); {
		case value == "":
		case a.Key == "pipeline":
			pipeline = value
		case a.Key == "node":
			node = "/" + value
		case a.Key == "error":
			cause = ": " + value
		case strings.ContainsAny(value, ` "=`):
			details = append(details, a.Key+"="+strconv.Quote(value))
		default:
			details = append(details, a.Key+"="+value)
		}
		return true
	}
	for _, a := range h.attrs {
		add(a)
	}
	r.Attrs(add)

	line := r.Time.Format(time.TimeOnly) + " " + r.Level.String() + " "
	if where := strings.TrimPrefix(pipeline+node, "/"); where != "" {
		line += where + ": "
	}
	if line += r.Message + cause; len(details) > 0 {
		line += " (" + strings.Join(details, " ") + ")"
	}
	_, err := io.WriteString(h.out, Lines(line)+"\n")
	return err
}

// Lines is Plain for a message of several lines. It indents the later ones, so none can pass for a message of its own.
func Lines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", "  "), "\n")
	for i := range lines {
		lines[i] = Plain(lines[i])
	}
	return strings.Join(lines, "\n    ")
}
