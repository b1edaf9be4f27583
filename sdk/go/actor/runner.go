package actor

import (
	"errors"
	"runtime"
	"strconv"
	"strings"
	"unsafe"
)

// Imports is what a host offers a [Runner]: the imports of sdk/abi.md. It
// neither changes nor keeps its arguments, and what it returns need only last
// until its next use. It ends a call by panicking.
type Imports interface {
	Get(key, collection uint32, entry []byte) (value []byte, ok bool)
	Put(key, collection uint32, entry, value []byte)
	Delete(key, collection uint32, entry []byte)
	Scan(key, collection uint32, from []byte, reverse bool) (entry, value []byte, ok bool)
	Parse(as uint32, text []byte) (value []byte, ok bool)
	ZoneOffset(zone []byte, at int64) (seconds int32, ok bool)
	Log(level uint32, message []byte)
}

// A Runner is one instance of an actor, driven by the messages of sdk/abi.md.
// It is for hosts; an actor has no use for it. Runners share nothing.
//
// A reply is valid until the next call. A panic in the actor is returned as an
// error, after which the runner is of no further use.
type Runner struct {
	newActor func() Actor
	ctx      Context
}

// NewRunner returns a runner that is yet to be configured.
func NewRunner(newActor func() Actor, imports Imports) *Runner {
	r := &Runner{newActor: newActor}
	r.ctx.imports = imports
	r.ctx.decoder.arena = &r.ctx.arena
	r.ctx.reply = make([]byte, replyStart, 1024)
	return r
}

// replyStart leaves room for the length that a module puts before its reply.
const replyStart = 4

// Configure takes the set-up message, once, and returns the description.
func (r *Runner) Configure(message []byte) (reply []byte, err error) {
	if probe := uint16(1); *(*byte)(unsafe.Pointer(&probe)) != 1 {
		return nil, errors.New("actors need a little-endian processor")
	}
	defer catch(&err)
	c := &r.ctx
	c.actor = r.newActor()
	c.timerHandler, _ = c.actor.(TimerHandler)
	c.setup.run(c, message)
	c.reply = c.setup.describe(c.reply[:replyStart])
	return c.reply[replyStart:], nil
}

// Process takes a batch, whose cursor it moves, and returns the effects.
func (r *Runner) Process(message []byte) (reply []byte, err error) {
	defer catch(&err)
	c := &r.ctx
	if uintptr(unsafe.Pointer(unsafe.SliceData(message)))%8 != 0 {
		given := message
		words := make([]uint64, len(given)/8+1)
		message = unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), len(given))
		copy(message, given)
		defer copy(given, message)
	}
	c.begin(message)
	c.run()
	c.flush()
	return c.reply[replyStart:], nil
}

// catch turns a panic into an error: its message, then the functions that it came through.
func catch(err *error) {
	var text string
	switch cause := recover().(type) {
	case nil:
		return
	case error:
		text = cause.Error()
	case string:
		text = cause
	case interface{ String() string }:
		text = cause.String()
	case int:
		text = strconv.Itoa(cause)
	default:
		text = "a value that is neither text nor an error"
	}
	if names := callers(); len(names) > 0 {
		text += " (in " + strings.Join(names, ", called from ") + ")"
	}
	*err = errors.New("panic: " + text)
}

// callers names the innermost few of the actor's own functions on the stack.
func callers() []string {
	var pcs [32]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs[:])])
	var names []string
	for more := true; more && len(names) < 4; {
		var frame runtime.Frame
		frame, more = frames.Next()
		name, _, _ := strings.Cut(frame.Function, "[...]")
		if strings.Contains(name, "/actor.(*Runner).") {
			break
		}
		if !strings.HasPrefix(name, "runtime.") && !strings.Contains(name, "/sdk/go/actor.") {
			names = append(names, frame.Function[strings.LastIndexByte(name, '/')+1:])
		}
	}
	return names
}
