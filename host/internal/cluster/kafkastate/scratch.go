package kafkastate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const scratchPrefix = "scratch-"

// A scratch is a folder for copies as large as the state, which the system's temporary one may hold in memory.
// It is locked while it is in use, so one that a killed process has left can be told and removed.
type scratch struct{ *os.File }

func newScratch(parent string) (*scratch, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the state folder: %w; choose another with --state", err)
	}
	entries, _ := os.ReadDir(parent) // What is left stays for the next.
	for _, entry := range entries {
		// One that is new may be about to be locked.
		if info, err := entry.Info(); err != nil || !info.IsDir() || !strings.HasPrefix(entry.Name(), scratchPrefix) ||
			time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if left, err := lockScratch(filepath.Join(parent, entry.Name())); err == nil {
			os.RemoveAll(left.Name())
			left.Close()
		}
	}
	dir, err := os.MkdirTemp(parent, scratchPrefix)
	if err != nil {
		return nil, err
	}
	return lockScratch(dir)
}

func lockScratch(dir string) (*scratch, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		return nil, fmt.Errorf("cannot lock %s: %w", dir, err)
	}
	return &scratch{file}, nil
}

func (s *scratch) remove() {
	os.RemoveAll(s.Name())
	os.Remove(filepath.Dir(s.Name())) // Only if it is empty.
	s.Close()
}
