package app

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// memoryBacklog is each output's max_backlog when state is in memory.
	memoryBacklog = 32 << 20
	// diskShare is the part of the disk that the outputs share: one in this many bytes. Dead letters get half as much.
	diskShare = 4
	// unknownShare stands in for that share where a file system does not tell its size.
	unknownShare = 512 << 20
)

// StoreDir returns the folder in which a pipeline keeps its store, if it keeps one on disk.
func (a *App) StoreDir(spec *pipeline.Pipeline) (string, error) {
	root, err := a.StateRoot(spec.State.Dir)
	if err != nil {
		return "", err
	}
	return filepath.Join(root, spec.Name), nil
}

// StateRoot returns the folder that holds the pipelines' folders. written is a pipeline file's option dir, or "".
func (a *App) StateRoot(written string) (string, error) {
	dir := cmp.Or(a.StateDir, written, a.firstDir("STATE_DIRECTORY"))
	if xdg := a.env("XDG_STATE_HOME"); dir == "" && filepath.IsAbs(xdg) {
		dir = filepath.Join(xdg, "brume")
	}
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", errors.New("there is no folder to keep state in, as $HOME is not set; give one with --state")
		}
		dir = filepath.Join(home, ".local", "state", "brume")
	}
	return dir, nil
}

// StateCommand returns the `brume state` command line for a pipeline's store, up to its further arguments.
func (a *App) StateCommand(verb string, spec *pipeline.Pipeline) string {
	words := []string{"brume state", verb}
	if spec.Executable != "" {
		program, _ := filepath.Abs(spec.Executable) // The pipeline has loaded, so there is a current folder.
		words[0] = ShellWord(program) + " state"
	}
	if a.StateDir != "" {
		words = append(words, "--state", ShellWord(a.StateDir))
	}
	if spec.Executable == "" {
		words = append(words, ShellWord(spec.File))
	}
	return strings.Join(words, " ")
}

// StateCommands is StateCommand for any verb.
func (a *App) StateCommands(spec *pipeline.Pipeline) func(verb string) string {
	return func(verb string) string { return a.StateCommand(verb, spec) }
}

// ShellWord quotes a word for a command line that a message suggests, if it needs that.
func ShellWord(word string) string {
	if strconv.Quote(word) == `"`+word+`"` && !strings.ContainsAny(word, " '$`!*?&;|<>()[]{}#~") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// runnerConfig returns the settings that all versions of a started pipeline share.
func (p *Pipeline) runnerConfig() (runner.Config, error) {
	cfg := runner.Config{
		Store: p.storage.Store, Log: p.log, Stderr: p.app.Stderr, ListLetters: p.app.StateCommand("dead", p.Spec),
	}
	if p.app.URL != "" {
		cfg.ListLetters = "brume ctl dead " + p.Spec.Name
	}
	if p.Dir() == "" {
		cfg.MaxBacklog, cfg.Final = memoryBacklog, true
		return cfg, nil
	}
	cfg.Resume.Durable, cfg.Resume.CacheDir = true, filepath.Join(p.Dir(), "cache")
	cfg.OnFlash = disk.IsFlash(p.Dir())
	size, err := store.DiskSize(p.Dir())
	share := cmp.Or(size/diskShare, unknownShare)
	cfg.MaxBacklog, cfg.MaxDeadLetters = share, max(share/2, runner.LeastDeadLetters)
	return cfg, err
}

// Dir returns the folder of a started pipeline's store, or "" if that is in memory.
func (p *Pipeline) Dir() string { return p.storage.Dir }
