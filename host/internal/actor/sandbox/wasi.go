package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	wasi "github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// maxLine bounds a line of a guest's output, and the reason for a trap. The rest is dropped.
const maxLine = 2048

// addWASI adds wazero's WASI functions as hostFunctions, so that each checks the deadline.
func addWASI(functions map[importName]hostFunction) error {
	ctx := context.Background()
	runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter())
	compiled, err := wasi.NewBuilder(runtime).Compile(ctx)
	if err != nil {
		return err
	}
	for name, definition := range compiled.ExportedFunctions() {
		f, ok := definition.GoFunction().(api.GoModuleFunction)
		if !ok {
			return fmt.Errorf("wazero's %s is a %T", name, definition.GoFunction())
		}
		serve := func(g *guest, caller api.Module, stack []uint64) { f.Call(g.ctx, caller, stack) }
		switch name {
		case "proc_exit":
			serve = (*guest).exit
		case "fd_close":
			serve = func(g *guest, caller api.Module, stack []uint64) {
				if g.library != nil {
					g.library.callBack(stack)
				} else {
					f.Call(g.ctx, caller, stack)
				}
			}
		}
		functions[importName{wasi.ModuleName, name}] = hostFunction{
			definition.ParamTypes(), definition.ResultTypes(), serve,
		}
	}
	return nil
}

// wasiConfig grants clocks, randomness and a log. wazero grants nothing else by default.
func (g *guest) wasiConfig() wazero.ModuleConfig {
	return wazero.NewModuleConfig().WithName("").WithStartFunctions().
		WithStdout(&g.stdout).WithStderr(&g.stderr).
		WithSysWalltime().WithSysNanotime().WithNanosleep(g.sleep).
		WithRandSource(rand.Reader)
}

type exitError uint32

func (e exitError) Error() string { return fmt.Sprintf("exited with status %d", uint32(e)) }

// exit replaces wazero's proc_exit, whose error doesn't say where the guest was.
func (g *guest) exit(_ api.Module, stack []uint64) { g.abort(exitError(stack[0])) }

func (g *guest) sleep(nanoseconds int64) {
	time.Sleep(min(time.Duration(nanoseconds), g.timeLeft()))
	g.checkDeadline()
}

// A lineWriter sends a guest's standard output or error to the log.
type lineWriter struct {
	guest *guest
	level uint32
	line  []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		w.guest.checkDeadline() // one fd_write can name the whole memory many times over
		text, ended := bytes.CutSuffix(part, []byte("\n"))
		w.line = append(w.line, text[:min(len(text), maxLine-len(w.line))]...)
		if ended {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if len(w.line) == 0 {
		return
	}
	if w == &w.guest.stderr {
		w.guest.report.addStderr(w.line)
	}
	if w.guest.imports != nil {
		w.guest.imports.Log(w.level, w.line)
	}
	w.line = w.line[:0]
}

// flushOutput logs the lines that the guest left unfinished.
func (g *guest) flushOutput() {
	g.stdout.flush()
	g.stderr.flush()
}
