package runner

import (
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// logAsideEvery bounds how often the log mentions a new dead letter.
const logAsideEvery = 10 * time.Second

// aside counts and reports the records that failed where nothing reads an errors port.
type aside struct {
	cfg *Config

	mu     sync.Mutex
	count  int64
	logged time.Time
}

// note returns the letter's stored form, or nil if there is no store to keep it in.
func (a *aside) note(letter *store.DeadLetter) []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count++
	if !a.cfg.Resume.Durable {
		_, _ = a.cfg.Stderr.Write(append(letter.AppendJSON(nil), '\n')) // There is nowhere else to complain.
		return nil
	}
	if time.Since(a.logged) >= logAsideEvery {
		a.logged = time.Now()
		a.cfg.Log.Warn("kept a record as a dead letter; `"+a.cfg.ListLetters+"` lists them",
			"node", letter.Node, "origin", letter.Origin, "error", letter.Cause, "so_far", a.count)
	}
	return letter.Append(nil)
}

func (a *aside) total() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.count
}
