package sandbox

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"
)

const (
	maxFrames     = 8   // functions listed in a trap
	maxFrameName  = 200 // bytes in the name of one
	maxCrashLines = 100 // lines kept of a Go guest's crash report
)

// A trap is a failed call: a line that says why, and then the guest's functions, innermost first.
type trap struct {
	cause  error
	frames []string
}

func (t *trap) Error() string {
	return strings.Join(append([]string{t.cause.Error()}, t.frames...), "\n  in ")
}

func (t *trap) Unwrap() error { return t.cause }

// A trapReport is what a guest has written, during a call, about why it is about to trap.
type trapReport struct {
	reason string   // logged at levelTrap
	crash  []string // standard error, from the first line of a Go crash report
}

func (w *trapReport) addStderr(line []byte) {
	begins := bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: "))
	if (begins || w.crash != nil) && len(w.crash) < maxCrashLines {
		w.crash = append(w.crash, string(line))
	}
}

// explain turns wazero's error into one for the actor's author.
func (g *guest) explain(err error) error {
	g.flushOutput()
	message, trace, _ := strings.Cut(err.Error(), "\nwasm stack trace:\n")
	if _, exited := errors.AsType[exitError](g.aborted); exited && g.report.reason != "" {
		// The guest caught the fault and logged it, as the Go SDK does, so the stack shows only its exit.
		trace = ""
	}
	// Go unwinds the Wasm stack whenever it grows its own, so its report is the fuller one.
	frames := goFrames(g.report.crash)
	if len(frames) == 0 {
		frames = wasmFrames(trace)
	}
	return &trap{g.cause(err, message), shorten(frames)}
}

func (g *guest) cause(err error, message string) error {
	_, exited := errors.AsType[exitError](g.aborted)
	switch {
	case g.aborted != nil && !exited:
		return g.aborted
	case errors.Is(err, context.DeadlineExceeded):
		return g.timeout()
	case g.memory.refused:
		return g.outOfMemory()
	case g.report.reason != "":
		return errors.New(printable(g.report.reason))
	case g.report.crash != nil:
		return errors.New(printable(g.report.crash[0]))
	case exited:
		return g.aborted
	}
	switch message = strings.TrimPrefix(message, "wasm error: "); message {
	case "stack overflow":
		return errStackOverflow
	case "unreachable":
		return errors.New("reached an unreachable instruction, as an abort or a failed assertion does")
	}
	return errors.New(printable(message))
}

// goFrames finds the functions of the first goroutine in a crash report, where
// each is a line such as "main.(*T).f(0x1, {0x2})" followed by an indented place.
func goFrames(report []string) (frames []string) {
	goroutines := 0
	for _, line := range report {
		if strings.HasPrefix(line, "goroutine ") {
			goroutines++
		} else if open := strings.LastIndexByte(line, '('); goroutines == 1 && open > 0 && line[0] != '\t' {
			frames = append(frames, line[:open])
		}
	}
	return frames
}

// wasmFrames reads wazero's trace, whose lines are such as "\t.f(i32) i32" for the guest's functions.
func wasmFrames(trace string) (frames []string) {
	for line := range strings.Lines(trace) {
		name, ok := strings.CutPrefix(line, "\t.")
		if !ok || strings.HasPrefix(name, ".. maybe") {
			continue
		}
		if results := strings.LastIndex(name, ") ("); results >= 0 {
			name = name[:results]
		}
		if open := strings.LastIndexByte(name, '('); open > 0 {
			frames = append(frames, demangle(name[:open]))
		}
	}
	return frames
}

// panicFrames begins the names of functions that carry out a panic, and say nothing of its cause.
var panicFrames = []string{
	"runtime.", "wasm_pc_f_loop", "wasm_export_",
	"core::panicking::", "std::panicking::", "std::sys::backtrace::", "__rustc::", "rust_begin_unwind", "rust_panic",
}

// shorten keeps the few frames that tell the most.
func shorten(frames []string) []string {
	own := slices.DeleteFunc(slices.Clone(frames), func(name string) bool {
		return name == "panic" || slices.ContainsFunc(panicFrames, func(prefix string) bool {
			return strings.HasPrefix(name, prefix)
		})
	})
	if len(own) > 0 {
		frames = own
	}
	frames = slices.Compact(frames)
	frames = frames[:min(len(frames), maxFrames)]
	for i, name := range frames {
		frames[i] = printable(name[:min(len(name), maxFrameName)])
	}
	return frames
}

// printable puts a guest's text on one line that is safe for a terminal.
func printable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, text))
}
