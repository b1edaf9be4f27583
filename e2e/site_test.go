package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/internal/rig"

	"github.com/brume-edge/brume/internal/must"
)

// A site is an empty folder in which one test runs brume. The default state folder lies within it.
type site struct {
	t   *testing.T
	dir string
	// env and stdin are for the next commands.
	env   []string
	stdin string
}

func newSite(t *testing.T) *site {
	dir := t.TempDir()
	return &site{t: t, dir: dir, env: []string{
		"BRUME_CACHE=" + filepath.Join(shared, "cache"), "BRUME_PLUGINS=", "NOTIFY_SOCKET=",
		"STATE_DIRECTORY=" + filepath.Join(dir, "state"),
	}}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) setenv(name, value string) { s.env = append(s.env, name+"="+value) }

func (s *site) write(name, text string) {
	s.t.Helper()
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	s.must(os.WriteFile(s.path(name), []byte(text), 0o644))
}

// read returns a file's text, or "" if it is not there yet.
func (s *site) read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(s.path(name))
	if !os.IsNotExist(err) {
		s.must(err)
	}
	return string(text)
}

func (s *site) must(err error) {
	s.t.Helper()
	must.OK(s.t, err)
}

// command prepares any program to run in the site.
func (s *site) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin = s.dir, append(os.Environ(), s.env...), strings.NewReader(s.stdin)
	return cmd
}

// launch starts a command, which is killed when the test ends.
func (s *site) launch(cmd *exec.Cmd) *process {
	s.t.Helper()
	p, err := rig.Start(cmd)
	s.must(err)
	s.t.Cleanup(p.Kill)
	return &process{p, s.t}
}

// start starts brume.
func (s *site) start(args ...string) *process {
	s.t.Helper()
	return s.launch(s.command(brume, args...))
}

// run runs brume to its end, and checks its exit status.
func (s *site) run(status int, args ...string) *process {
	s.t.Helper()
	return s.start(args...).exits(status)
}

type process struct {
	*rig.Process
	t *testing.T
}

func (p *process) fatalf(format string, args ...any) {
	p.t.Helper()
	p.t.Fatalf(format+"\n$ %s\n%.4000s", append(args, strings.Join(p.Cmd.Args[1:], " "), p.Stderr.String())...)
}

func (p *process) exits(want int) *process {
	p.t.Helper()
	if got, err := p.Wait(); err != nil || got != want {
		p.fatalf("exit status %d (%v), want %d", got, err, want)
	}
	return p
}

// stop sends SIGTERM, after which brume must exit with 0.
func (p *process) stop() *process {
	p.t.Helper()
	_ = p.Cmd.Process.Signal(syscall.SIGTERM) // If it has ended already, its status says why.
	return p.exits(0)
}

// until waits for a condition while the process runs.
func (p *process) until(what string, condition func() bool) {
	p.t.Helper()
	seen := false
	rig.Until(func() bool {
		select {
		case <-p.Done():
			return true
		default:
			seen = condition()
			return seen
		}
	})
	if !seen && !condition() { // A process may bring it about with its last act.
		p.fatalf("never saw %s", what)
	}
}

// says waits until standard error has each of the texts.
func (p *process) says(texts ...string) *process {
	p.t.Helper()
	for _, text := range texts {
		p.until("the message "+text, func() bool { return strings.Contains(p.Stderr.String(), text) })
	}
	return p
}

// prints checks that standard output is exactly these lines.
func (p *process) prints(want ...string) *process {
	p.t.Helper()
	if got := lines(p.Stdout.String()); !slices.Equal(got, want) {
		p.fatalf("printed\n%.4000s\nwant\n%.4000s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return p
}

// lines returns the whole lines of a text.
func lines(text string) []string {
	all := strings.Split(text, "\n")
	return all[:len(all)-1]
}
