package app

import (
	"cmp"
	"errors"
	"log/slog"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// memoryBacklog is each output's max_backlog when state is in memory.
	memoryBacklog = 32 << 20
	// diskShare is the part of the disk that the outputs share: one in this many bytes. Dead letters get half as much.
	diskShare = 4
	// backlog32 bounds that share on 32-bit machines, where the whole store must fit the address space.
	backlog32 = 512 << 20
)

// StoreDir returns the folder in which a pipeline keeps its store, if it keeps one on disk.
func (a *App) StoreDir(spec *pipeline.Pipeline) (string, error) {
	dir := cmp.Or(a.StateDir, spec.State.Dir, a.firstDir("STATE_DIRECTORY"))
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
	return filepath.Join(dir, spec.Name), nil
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

// ShellWord quotes a word for a command line that a message suggests, if it needs that.
func ShellWord(word string) string {
	if strconv.Quote(word) == `"`+word+`"` && !strings.ContainsAny(word, " '$`!*?&;|<>()[]{}#~") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func (p *Pipeline) inMemory() bool {
	state := p.Spec.State
	if state.Store != "" || state.Dir != "" || p.app.StateDir != "" {
		return state.Store == "memory"
	}
	return !slices.ContainsFunc(p.Inputs, func(in stream.Input) bool { return !in.Traits().Finite })
}

// openStore fills in the parts of cfg that depend on where state is kept. The caller closes cfg.Store, if set.
func (p *Pipeline) openStore(cfg *runner.Config) error {
	if p.inMemory() {
		p.log.Info("state is in memory, and ends with this run")
		cfg.Store, cfg.MaxBacklog, cfg.Final = store.NewMemory(), memoryBacklog, true
		return nil
	}
	if p.Spec.State.InKafka() {
		return p.openShared(cfg)
	}
	return p.openLocal(cfg)
}

func (p *Pipeline) openLocal(cfg *runner.Config) error {
	dir, err := p.app.StoreDir(p.Spec)
	if err != nil {
		return err
	}
	if err := p.checkNotShared(dir); err != nil {
		return err
	}
	message := "state is in " + dir
	if !store.Exists(dir) {
		if err := p.checkNotRenamed(dir); err != nil {
			return err
		}
		message += ", which is new"
	}
	local, err := store.Open(dir)
	if err != nil {
		return err
	}
	p.log.Info(message)
	p.noteSource(dir)
	if err := useDurable(cfg, dir, local); err != nil {
		return err
	}
	return Detach(local, p.log)
}

// Detach is store.Detach, with a warning.
func Detach(s store.Store, log *slog.Logger) error {
	was, err := store.Detach(s)
	if was {
		log.Warn("this store was a mesh's copy, and is one no longer; " +
			"if the node rejoins while its peers have theirs, it gives way to them")
	}
	return err
}

// useDurable fills in cfg for a store whose folder is dir.
func useDurable(cfg *runner.Config, dir string, s store.Store) error {
	cfg.Store, cfg.Resume.Durable, cfg.Resume.CacheDir = s, true, filepath.Join(dir, "cache")
	disk, err := store.DiskSize(dir)
	share := disk / diskShare
	if bits.UintSize == 32 || share == 0 {
		share = min(cmp.Or(share, backlog32), backlog32)
	}
	cfg.MaxBacklog, cfg.MaxDeadLetters = share, max(share/2, runner.LeastDeadLetters)
	return err
}
