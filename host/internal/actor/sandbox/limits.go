package sandbox

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/tetratelabs/wazero/api"

	"github.com/brume-edge/brume/host/internal/actor/abi"
)

// Limits bounds one guest.
type Limits struct {
	// Memory is the most bytes of linear memory. Zero means 128 MiB.
	Memory int64
	// Timeout is the longest that one call, or starting up, may take. Zero means 5 s.
	Timeout time.Duration
}

const (
	defaultMemory  = 128 << 20
	defaultTimeout = 5 * time.Second
	// maxMemory keeps a size within both a u32 and an int.
	maxMemory = min(math.MaxUint32, math.MaxInt) &^ (pageSize - 1)
	// maxStack bounds the native stack that wazero has allocated for a call.
	maxStack = 8 << 20
	// fuel is what a guest may spend between two checks: about a millisecond, or half of maxStack.
	fuel = 1 << 22
)

func (l Limits) orDefaults() Limits {
	return Limits{min(max(cmp.Or(l.Memory, defaultMemory), 0), maxMemory), cmp.Or(l.Timeout, defaultTimeout)}
}

// refuel serves the meter. Like every import, it runs after checkDeadline.
func (g *guest) refuel(_ api.Module, stack []uint64) {
	g.checkStack()
	stack[0] = fuel
}

// epoch lets a deadline be read from the monotonic clock alone, at half the cost of time.Now.
var epoch = time.Now()

func (g *guest) timeLeft() time.Duration { return g.limits.Timeout - (time.Since(epoch) - g.began) }

func (g *guest) checkDeadline() {
	if g.timeLeft() <= 0 {
		g.abort(g.timeout())
	}
}

func (g *guest) timeout() error {
	return fmt.Errorf("%w after %v; look for an endless loop, or raise the actor's timeout",
		abi.ErrTimeout, g.limits.Timeout)
}

var errStackOverflow = fmt.Errorf("stack overflow (limit %s); look for endless recursion", formatSize(maxStack))

func (g *guest) checkStack() {
	if g.running.stackSize() > maxStack {
		g.abort(errStackOverflow)
	}
}

// An export is a guest's function, with the stack that wazero keeps for calls to it.
type export struct {
	api.Function
	stack reflect.Value
}

// findExport returns nil if there is no such function.
//
// wazero neither limits the stack usefully nor reports its size, so this looks
// at a private field, which both of its engines have. Counting calls instead
// would slow each one down, and say little about the bytes that they take.
func findExport(module api.Module, name string) *export {
	f := module.ExportedFunction(name)
	if f == nil {
		return nil
	}
	return &export{f, reflect.ValueOf(f).Elem().FieldByName("stack")}
}

func (e *export) stackSize() int { return e.stack.Cap() * int(e.stack.Type().Elem().Size()) }

func formatSize(bytes int64) string {
	switch {
	case bytes >= 1<<20:
		return fmt.Sprintf("%.4g MiB", float64(bytes)/(1<<20))
	case bytes >= 1<<10:
		return fmt.Sprintf("%.4g KiB", float64(bytes)/(1<<10))
	}
	return fmt.Sprintf("%d bytes", bytes)
}
