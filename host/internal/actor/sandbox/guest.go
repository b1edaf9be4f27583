package sandbox

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/sandbox/meter"
)

// A guest is one instance of a Module.
type guest struct {
	module   *Module
	limits   Limits
	imports  abi.Imports
	library  *Library        // nil for an actor's module
	ctx      context.Context // carries the guest to its imports
	instance api.Module
	memory   linearMemory

	buffer, configure, process *export
	stdout, stderr             lineWriter

	// These belong to the current call.
	began   time.Duration // since epoch
	running *export
	slot    [1]uint64 // its argument, then its result
	aborted error     // why the host ended it
	report  trapReport

	// dead is why the guest can take no more calls.
	dead error
}

type guestKey struct{}

func guestOf(ctx context.Context) *guest { return ctx.Value(guestKey{}).(*guest) }

var errClosed = errors.New("the instance is closed")

// NewGuest starts an instance. It takes one call at a time, and none after one has failed.
// A reply from Process lies in the guest's own memory: reading it after Close is a fatal fault.
func (m *Module) NewGuest(limits Limits, imports abi.Imports) (abi.Guest, error) {
	g, err := m.newGuest(limits, imports)
	if err != nil {
		return nil, err
	}
	return g, nil
}

func (m *Module) newGuest(limits Limits, imports abi.Imports) (*guest, error) {
	limits = limits.orDefaults()
	if need := int64(m.compiled.ExportedMemories()[exportMemory].Min()) * pageSize; need > limits.Memory {
		return nil, fmt.Errorf("the module needs %s of memory to start, and the limit is %s; raise the actor's memory",
			formatSize(need), formatSize(limits.Memory))
	}
	g := &guest{module: m, limits: limits, imports: imports, memory: linearMemory{limit: uint64(limits.Memory)}}
	g.ctx = context.WithValue(context.Background(), guestKey{}, g)
	g.stdout = lineWriter{guest: g, level: levelInfo}
	g.stderr = lineWriter{guest: g, level: levelWarning}
	if err := g.start(); err != nil {
		g.Close()
		return nil, fmt.Errorf("starting the module: %w", err)
	}
	return g, nil
}

func (g *guest) start() error {
	g.begin()
	ctx := experimental.WithMemoryAllocator(g.ctx, &g.memory)
	instance, err := g.module.runtime.InstantiateModule(ctx, g.module.compiled, g.wasiConfig())
	if err != nil {
		return g.explain(err)
	}
	g.instance = instance
	for _, name := range []string{meter.StartExport, exportInitialize} {
		if f := findExport(instance, name); f != nil {
			if _, err := g.call(f, 0); err != nil {
				return err
			}
		}
	}
	g.buffer = findExport(instance, exportBuffer)
	g.configure = findExport(instance, exportConfigure)
	g.process = findExport(instance, exportProcess)
	return nil
}

// Configure implements abi.Guest.
func (g *guest) Configure(message []byte) ([]byte, error) {
	if _, err := g.send(message); err != nil {
		return nil, err
	}
	reply, err := g.receive(g.configure, len(message))
	return bytes.Clone(reply), err // a description often outlives its guest
}

// Process implements abi.Guest.
func (g *guest) Process(message []byte) ([]byte, error) {
	address, err := g.send(message)
	if err != nil {
		return nil, err
	}
	reply, err := g.receive(g.process, len(message))
	if end := abi.CursorOffset + 4; err != nil && len(message) >= end {
		copy(message[abi.CursorOffset:end], g.memory.bytes[address+abi.CursorOffset:])
	}
	return reply, err
}

// Close implements abi.Guest.
func (g *guest) Close() {
	g.flushOutput()
	if g.instance != nil {
		_ = g.instance.Close(context.Background()) // it has no files to fail on
	}
	g.memory.release()
	*g = guest{dead: errClosed}
}

func (g *guest) begin() {
	g.began, g.memory.refused, g.report = time.Since(epoch), false, trapReport{}
}

// send begins a call by writing its message where the guest wants it.
func (g *guest) send(message []byte) (address uint32, err error) {
	if g.dead != nil {
		return 0, g.dead
	}
	if int64(len(message)) > g.limits.Memory {
		return 0, g.fail(g.outOfMemory())
	}
	g.begin()
	if address, err = g.call(g.buffer, uint32(len(message))); err != nil {
		return 0, err
	}
	buffer, ok := g.memory.view(address, uint32(len(message)))
	switch {
	case g.memory.refused && (!ok || address == 0):
		return 0, g.fail(g.outOfMemory())
	case !ok:
		return 0, g.fail(g.outOfRange("the buffer from "+exportBuffer, address, uint32(len(message))))
	}
	copy(buffer, message)
	return address, nil
}

// receive calls f on the message that was sent, and returns its reply.
func (g *guest) receive(f *export, sent int) ([]byte, error) {
	address, err := g.call(f, uint32(sent))
	if err != nil {
		return nil, err
	}
	head, ok := g.memory.view(address, 4)
	if !ok {
		return nil, g.fail(g.outOfRange("the reply", address, 4))
	}
	length := binary.LittleEndian.Uint32(head)
	if length > abi.MaxReply {
		return nil, g.fail(fmt.Errorf("the reply has %d bytes, and the limit is %s; emit less for each record",
			length, formatSize(abi.MaxReply)))
	}
	reply, ok := g.memory.view(address+4, length)
	if !ok {
		return nil, g.fail(g.outOfRange("the reply", address+4, length))
	}
	return reply, nil
}

func (g *guest) call(f *export, argument uint32) (uint32, error) {
	ctx := g.ctx
	if !g.module.metered { // wazero must enforce the deadline
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, g.timeLeft())
		defer cancel()
	}
	g.running, g.slot[0] = f, uint64(argument)
	if err := f.CallWithStack(ctx, g.slot[:]); err != nil {
		return 0, g.fail(g.explain(err))
	}
	return uint32(g.slot[0]), nil
}

// abort ends the call from within an import. wazero recovers the panic.
func (g *guest) abort(cause error) {
	g.aborted = cause
	panic(cause)
}

func (g *guest) fail(cause error) error {
	g.dead = fmt.Errorf("the instance failed earlier: %w", cause)
	return cause
}

func (g *guest) outOfMemory() error {
	return fmt.Errorf("out of memory (limit %s); raise the actor's memory", formatSize(g.limits.Memory))
}

func (g *guest) outOfRange(what string, address, length uint32) error {
	return fmt.Errorf(
		"%s is out of range: %d bytes at address %d, in a memory of %s; this is a bug in the module or its SDK",
		what, length, address, formatSize(int64(len(g.memory.bytes))))
}
