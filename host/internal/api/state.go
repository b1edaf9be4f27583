package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/savepoint"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// maxEntries bounds how much of a key's collections is shown, since the pipeline waits while they are read.
const maxEntries = 1000

// engineWait is how long a look at a key waits for a batch to end, before it makes do with what is committed.
const engineWait = time.Second

func keyEntries(ctx context.Context, live *app.Live, actor int, key []byte) ([]store.Change, error) {
	soon, cancel := context.WithTimeout(ctx, engineWait)
	defer cancel()
	entries, err := live.KeyEntries(soon, actor, key, maxEntries+1)
	if !errors.Is(err, context.DeadlineExceeded) {
		return entries, err
	}
	for _, s := range live.Stores() {
		if entries, err := committedEntries(s, live.Spec.Actors[actor].Name, key); entries != nil || err != nil {
			return entries, err
		}
	}
	return live.KeyEntries(ctx, actor, key, maxEntries+1)
}

func committedEntries(s store.Reader, actor string, key []byte) ([]store.Change, error) {
	keyed := store.AppendKeyedKey(store.Keyed.Of(actor), key)
	state, err := s.Get(keyed)
	if state == nil {
		return nil, err
	}
	entries := []store.Change{{Key: keyed, Value: bytes.Clone(state)}}
	err = s.Scan(store.Prefix(store.AppendScoped(store.Collections.Of(actor), key)), func(key, value []byte) bool {
		entries = append(entries, store.Change{Key: bytes.Clone(key), Value: bytes.Clone(value)})
		return len(entries) <= maxEntries+1
	})
	return entries, err
}

func getKeyState(m *monitor, r *http.Request) (json.RawMessage, error) {
	live, operator, key := m.Live(), r.PathValue("operator"), []byte(r.PathValue("key"))
	i, err := findActor(live, operator)
	if err != nil {
		return nil, err
	}
	entries, err := keyEntries(r.Context(), live, i, key)
	if where, ok := errors.AsType[*app.KeyElsewhere](err); ok {
		return nil, &client.Error{
			Status: http.StatusMisdirectedRequest, Message: err.Error(), Host: where.Host, URL: where.URL,
		}
	} else if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, failure(http.StatusNotFound, "%s has no state for the key %.200q", operator, key)
	}
	shown := entries[:min(len(entries), 1+maxEntries)]
	truncated := len(shown) < len(entries)
	excerpt := store.NewMemory()
	if err := excerpt.Commit(shown); err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := admin.WriteActorKey(&text, excerpt, operator, key); err != nil {
		return nil, err
	}
	text.Truncate(text.Len() - len("}\n"))
	// The stored form is still worth having if no summary can be made of it.
	if summary, _ := live.Summarize(i, key, shown); summary != nil {
		fmt.Fprintf(&text, `,"summary":%s`, summary)
	}
	if truncated {
		text.WriteString(`,"truncated":true`)
	}
	text.WriteByte('}')
	return text.Bytes(), nil
}

// savepoint goes through a file, since a slow client must not keep the store from growing.
func (s *Server) savepoint(w http.ResponseWriter, r *http.Request) error {
	m, err := s.findPipeline(r)
	if err != nil {
		return err
	}
	release, err := take(r.Context(), m.transfer)
	if err != nil {
		return err
	}
	defer release()
	live := m.Live()
	if live.Ended() {
		return runner.ErrStopped
	}
	if err := m.Backend().Allows(app.Savepoint); err != nil {
		return failure(http.StatusConflict, "%v", err)
	}
	if err := live.Commit(r.Context()); err != nil {
		return err
	}
	// It is as large as the store, and the system's temporary folder may be in memory.
	file, err := os.CreateTemp(m.Dir(), ".savepoint-*")
	if err != nil {
		return fmt.Errorf("cannot write the savepoint: %w", err)
	}
	// Without a name, it takes no room after a crash. Some systems remove only closed files.
	if os.Remove(file.Name()) != nil {
		defer os.Remove(file.Name())
	}
	defer file.Close()
	if err := savepoint.Write(file, live.Store); err != nil {
		return fmt.Errorf("cannot write the savepoint: %w", err)
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = io.Copy(paced{w}, io.NewSectionReader(file, 0, size)) // The client sees that it is cut short.
	return nil
}
