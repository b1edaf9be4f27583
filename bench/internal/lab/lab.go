// Package lab is what every benchmark shares: a scratch folder, processes, brokers, synthetic readings with their
// expected results, and the report.
package lab

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

// A Benchmark declares its flags, and returns the function that runs it.
// That function fails on a wrong result, and gives the lab its figures and targets.
type Benchmark func(*flag.FlagSet) func(*Lab) error

// Run parses a benchmark's flags, runs it in a new lab, and prints the targets. It fails if any was missed.
func Run(name string, declare Benchmark, args []string) error {
	flags := flag.NewFlagSet(name, flag.ExitOnError)
	var opts options
	opts.declare(flags)
	measure := declare(flags)
	if _ = flags.Parse(args); flags.NArg() > 0 { // Parse exits on an error.
		return fmt.Errorf("%q is no flag", flags.Arg(0))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := openLab(ctx, opts)
	if err != nil {
		return err
	}
	defer l.close()
	if err := measure(l); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return l.verdict()
}

// options are the flags that every benchmark takes.
type options struct {
	Brume, parent string
	Seed          uint64
	Keep          bool
}

func (o *options) declare(flags *flag.FlagSet) {
	flags.StringVar(&o.Brume, "brume", "", "measure this `binary` instead of building one")
	flags.StringVar(&o.parent, "dir", "",
		"keep data and state below this `folder`, on the disk to be measured (default: the temporary folder)")
	flags.Uint64Var(&o.Seed, "seed", 1, "chooses the synthetic data")
	flags.BoolVar(&o.Keep, "keep", false, "leave the data, state and logs behind")
}

// Count declares a flag for a number that must be positive.
func Count(flags *flag.FlagSet, name string, value int, usage string) *int {
	flags.Func(name, fmt.Sprintf("%s (default %d)", usage, value), func(text string) (err error) {
		if value, err = strconv.Atoi(text); err != nil || value < 1 {
			return errors.New("want a positive whole number")
		}
		return nil
	})
	return &value
}

// A Lab is one run of a benchmark: its scratch folder, its programs and its report.
type Lab struct {
	options
	Report
	// Ctx ends on an interrupt, and every child with it.
	Ctx       context.Context
	Root, Dir string
}

func openLab(ctx context.Context, opts options) (_ *Lab, err error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("the benchmarks read /proc, so they need Linux")
	}
	l := &Lab{options: opts, Report: Report{Out: os.Stdout}, Ctx: ctx}
	if l.Root, err = rig.Root(); err != nil {
		return nil, fmt.Errorf("run this from a checkout of Brume: %w", err)
	}
	if l.parent != "" {
		if l.parent, err = filepath.Abs(l.parent); err != nil {
			return nil, err
		}
	}
	if l.Dir, err = os.MkdirTemp(l.parent, "brume-bench-"); err != nil {
		return nil, err
	}
	if l.Brume == "" {
		l.Brume, err = l.Program("host/cmd/brume")
	} else {
		l.Brume, err = filepath.Abs(l.Brume)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *Lab) close() {
	if l.Keep {
		Progress("kept %s", l.Dir)
		return
	}
	os.RemoveAll(l.Dir)
}

// Progress says what is going on, apart from the report.
func Progress(format string, args ...any) { fmt.Fprintf(os.Stderr, "  "+format+"\n", args...) }

func (l *Lab) Path(name string) string { return filepath.Join(l.Dir, name) }

// Write makes a file in the scratch folder, where every child runs.
func (l *Lab) Write(name, format string, args ...any) error {
	return os.WriteFile(l.Path(name), fmt.Appendf(nil, format, args...), 0o600)
}

// Program builds a main package of the checkout.
func (l *Lab) Program(pkg string) (string, error) {
	Progress("building %s", pkg)
	return rig.Build(pkg, l.Dir)
}

// Module builds the actor in a folder of the checkout into the scratch folder.
func (l *Lab) Module(folder, name string) error {
	Progress("building %s", folder)
	_, err := l.Measure(l.Command(l.Brume, "build", filepath.Join(l.Root, folder), "-o", name))
	return err
}

// Command returns a command that runs in the scratch folder, and ends with the lab.
func (l *Lab) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.Ctx, program, args...)
	cmd.Dir, cmd.Env = l.Dir, append(os.Environ(), "BRUME_CACHE="+l.Path("cache"))
	return cmd
}

// Pipeline writes NAME.toml and checks it, which also warms the compile cache.
func (l *Lab) Pipeline(name, format string, args ...any) error {
	if err := l.Write(name+".toml", format, args...); err != nil {
		return err
	}
	_, err := l.Measure(l.Command(l.Brume, "check", name+".toml"))
	return err
}

// Resume returns the command that runs a pipeline on the state that it left on disk.
func (l *Lab) Resume(name string, flags ...string) *exec.Cmd {
	return l.Command(l.Brume, append([]string{"run", "--state", l.State(name), name + ".toml"}, flags...)...)
}

// Fresh is Resume with no state from earlier runs.
func (l *Lab) Fresh(name string, flags ...string) *exec.Cmd {
	cmd := l.Resume(name, flags...)
	if err := os.RemoveAll(l.State(name)); err != nil {
		cmd.Err = err
	}
	return cmd
}

// State returns a pipeline's state folder.
func (l *Lab) State(name string) string { return l.Path(name + ".state") }

// Sleep returns early on an interrupt.
func (l *Lab) Sleep(d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-l.Ctx.Done():
		return l.Ctx.Err()
	}
}

// WithEnv adds variables to a command that the lab has made.
func WithEnv(cmd *exec.Cmd, env ...string) *exec.Cmd {
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// DiskUse returns the size of the files below a folder, and when anything there last changed.
func DiskUse(dir string) (size int64, changed time.Time) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err != nil {
			return nil // Files come and go meanwhile.
		}
		if !info.IsDir() {
			size += info.Size()
		}
		if info.ModTime().After(changed) {
			changed = info.ModTime()
		}
		return nil
	})
	return size, changed
}
