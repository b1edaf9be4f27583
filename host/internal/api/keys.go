package api

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	maxKeys = 100
	// searchFor bounds a search among very many keys.
	searchFor = 3 * time.Second
)

// getKeys reads what is committed, so it does not wait for the engine.
func getKeys(m *monitor, r *http.Request) (client.Keys, error) {
	live, operator, found := m.Live(), r.PathValue("operator"), client.Keys{Keys: []string{}}
	if _, err := findActor(live, operator); err != nil {
		return found, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), searchFor)
	defer cancel()
	part := strings.ToLower(r.URL.Query().Get("contains"))
	var state store.KeyState
	err := eachKey(ctx, live.Stores(), operator, 0, func(key, stored []byte) bool {
		// JSON cannot hold a key that is not text. One with only a clock has nothing to show.
		if !utf8.Valid(key) || !strings.Contains(strings.ToLower(string(key)), part) ||
			state.Parse(stored, nil) == nil && state.OnlyClock() {
			return true
		}
		if found.More = len(found.Keys) == maxKeys; !found.More {
			found.Keys = append(found.Keys, string(key))
		}
		return !found.More
	})
	if errors.Is(err, context.DeadlineExceeded) {
		found.More, err = true, nil
	}
	slices.Sort(found.Keys)
	return found, err
}
