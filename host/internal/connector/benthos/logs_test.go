package benthos

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestLogsDoNotFlood(t *testing.T) {
	var out lockedBuffer
	errors := 0
	bridge := newLogBridge(slog.New(slog.NewTextHandler(&out, nil)), strings.ToUpper, func(string) { errors++ })
	start := time.Now()
	say := func(after time.Duration, message string) {
		equal(t, bridge.Handle(t.Context(), slog.NewRecord(start.Add(after), slog.LevelError, message, 0)), nil)
	}
	for i := range 50 {
		say(time.Duration(i)*time.Second, "refused\n")
	}
	equal(t, strings.Count(out.String(), "msg=REFUSED\n"), 1)
	say(logPeriod, "refused")
	equal(t, strings.Count(out.String(), "msg=REFUSED skipped=49\n"), 1)
	for i := range 50 {
		say(logPeriod, fmt.Sprint("port", i))
	}
	equal(t, strings.Count(out.String(), "PORT"), maxMessages-1)
	equal(t, errors, 101)
}
