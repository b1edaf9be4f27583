package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

// options are the flags that every benchmark takes.
type options struct {
	brume, parent string
	seed          uint64
	keep          bool
}

func (o *options) declare(flags *flag.FlagSet) {
	flags.StringVar(&o.brume, "brume", "", "measure this `binary` instead of building one")
	flags.StringVar(&o.parent, "dir", "",
		"keep data and state below this `folder`, on the disk to be measured (default: the temporary folder)")
	flags.Uint64Var(&o.seed, "seed", 1, "chooses the synthetic data")
	flags.BoolVar(&o.keep, "keep", false, "leave the data, state and logs behind")
}

// count declares a flag for a number that must be positive.
func count(flags *flag.FlagSet, name string, value int, usage string) *int {
	flags.Func(name, fmt.Sprintf("%s (default %d)", usage, value), func(text string) (err error) {
		if value, err = strconv.Atoi(text); err != nil || value < 1 {
			return errors.New("want a positive whole number")
		}
		return nil
	})
	return &value
}

// A lab is one run of a benchmark: its scratch folder, its programs and its report.
type lab struct {
	options
	report
	// ctx ends on an interrupt, and every child with it.
	ctx       context.Context
	root, dir string
}

func openLab(ctx context.Context, opts options) (_ *lab, err error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("the benchmarks read /proc, so they need Linux")
	}
	l := &lab{options: opts, report: report{out: os.Stdout}, ctx: ctx}
	if l.root, err = rig.Root(); err != nil {
		return nil, fmt.Errorf("run this from a checkout of Brume: %w", err)
	}
	if l.parent != "" {
		if l.parent, err = filepath.Abs(l.parent); err != nil {
			return nil, err
		}
	}
	if l.dir, err = os.MkdirTemp(l.parent, "brume-bench-"); err != nil {
		return nil, err
	}
	if l.brume == "" {
		l.brume, err = l.program("host/cmd/brume")
	} else {
		l.brume, err = filepath.Abs(l.brume)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *lab) close() {
	if l.keep {
		progress("kept %s", l.dir)
		return
	}
	os.RemoveAll(l.dir)
}

// progress says what is going on, apart from the report.
func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, "  "+format+"\n", args...) }

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

// write makes a file in the scratch folder, where every child runs.
func (l *lab) write(name, format string, args ...any) error {
	return os.WriteFile(l.path(name), fmt.Appendf(nil, format, args...), 0o600)
}

// program builds a main package of the checkout.
func (l *lab) program(pkg string) (string, error) {
	progress("building %s", pkg)
	return rig.Build(pkg, l.dir)
}

// module builds the actor in a folder of the checkout into the scratch folder.
func (l *lab) module(folder, name string) error {
	progress("building %s", folder)
	_, err := l.measure(l.command(l.brume, "build", filepath.Join(l.root, folder), "-o", name))
	return err
}

func (l *lab) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.ctx, program, args...)
	cmd.Dir, cmd.Env = l.dir, append(os.Environ(), "BRUME_CACHE="+l.path("cache"))
	return cmd
}

// pipeline writes NAME.toml and checks it, which also warms the compile cache.
func (l *lab) pipeline(name, format string, args ...any) error {
	if err := l.write(name+".toml", format, args...); err != nil {
		return err
	}
	_, err := l.measure(l.command(l.brume, "check", name+".toml"))
	return err
}

// resume returns the command that runs a pipeline on the state that it left on disk.
func (l *lab) resume(name string, flags ...string) *exec.Cmd {
	return l.command(l.brume, append([]string{"run", "--state", l.state(name), name + ".toml"}, flags...)...)
}

// fresh is resume with no state from earlier runs.
func (l *lab) fresh(name string, flags ...string) *exec.Cmd {
	cmd := l.resume(name, flags...)
	if err := os.RemoveAll(l.state(name)); err != nil {
		cmd.Err = err
	}
	return cmd
}

func (l *lab) state(name string) string { return l.path(name + ".state") }

// sleep returns early on an interrupt.
func (l *lab) sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-l.ctx.Done():
		return l.ctx.Err()
	}
}
