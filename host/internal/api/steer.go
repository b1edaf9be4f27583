package api

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
)

// maxBody bounds every body but a module.
const maxBody = 4 << 10

// change runs f when no other change is under way, unless the pipeline has stopped.
// It returns when ctx ends, even if f is still waiting for the engine.
func change[T any](ctx context.Context, m *monitor, f func(*app.Live) (T, error)) (none T, _ error) {
	release, err := take(ctx, m.changing)
	if err != nil {
		return none, err
	}
	var result T
	done := make(chan error, 1)
	go func() {
		defer release()
		for {
			live, err := m.Live(), runner.ErrStopped
			if !live.Ended() {
				result, err = f(live)
			}
			if !errors.Is(err, runner.ErrStopped) || !m.Replaced(live) {
				done <- err
				return
			}
		}
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// change makes a change that has no result, and describes the pipeline after it.
func (m *monitor) change(ctx context.Context, f func(*app.Live) error) (client.Pipeline, error) {
	if _, err := change(ctx, m, func(live *app.Live) (struct{}, error) { return struct{}{}, f(live) }); err != nil {
		return client.Pipeline{}, err
	}
	return m.describe(ctx), nil
}

func (s *Server) setPaused(paused bool) func(*monitor, *http.Request) (client.Pipeline, error) {
	done := "resumed"
	if paused {
		done = "paused"
	}
	return func(m *monitor, r *http.Request) (client.Pipeline, error) {
		if paused {
			m.pausing.Add(1)
			defer m.pausing.Add(-1)
		}
		return m.change(r.Context(), func(live *app.Live) error {
			err := live.SetPaused(r.Context(), paused)
			if err == nil {
				m.lastPause.Store(&pauseChange{live, paused, time.Now()})
				s.log.Info(done, "pipeline", live.Spec.Name)
			}
			return err
		})
	}
}

// wholeNumber parses a number from 1 to most.
func wholeNumber(name, text string, most int) (int, error) {
	n, err := strconv.Atoi(text)
	switch {
	case text == "":
		return 0, failure(http.StatusBadRequest, "%s is missing; give a whole number from 1 to %d", name, most)
	case err != nil || n < 1 || n > most:
		return 0, failure(http.StatusBadRequest, "%s is %.40s; give a whole number from 1 to %d", name, text, most)
	}
	return n, nil
}

func readBody(r *http.Request, what string, most int64) ([]byte, error) {
	tooLarge := failure(http.StatusRequestEntityTooLarge, "%s may have at most %s", what, pipeline.FormatSize(most))
	if r.ContentLength > most {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, most))
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, tooLarge
	case err != nil:
		return nil, failure(http.StatusBadRequest, "%s did not arrive whole: %v", what, err)
	}
	return body, nil
}

func putParallelism(m *monitor, r *http.Request) (client.Rescale, error) {
	text, err := readBody(r, "the body", maxBody)
	if err != nil {
		return client.Rescale{}, err
	}
	var body struct{ Parallelism json.RawMessage }
	if json.Unmarshal(text, &body) != nil {
		return client.Rescale{}, failure(http.StatusBadRequest,
			`the body is not a JSON object; send one like {"parallelism": 4}`)
	}
	return m.rescale(r.Context(), r.PathValue("operator"), string(body.Parallelism))
}

func (m *monitor) rescale(ctx context.Context, operator, number string) (client.Rescale, error) {
	auto := number == `"auto"`
	n, err := wholeNumber("parallelism", number, pipeline.MaxParallelism)
	if err != nil && !auto {
		return client.Rescale{}, err
	}
	return change(ctx, m, func(live *app.Live) (client.Rescale, error) {
		i, err := findActor(live, operator)
		if err != nil {
			return client.Rescale{}, err
		}
		if auto {
			n, pause, err := live.Unpin(ctx, i)
			return client.Rescale{Parallelism: n, PauseNS: int64(pause)}, err
		}
		pause, err := live.Rescale(ctx, i, n, true)
		return client.Rescale{Parallelism: n, PauseNS: int64(pause)}, err
	})
}

func putModule(m *monitor, r *http.Request) (client.Swap, error) {
	operator := r.PathValue("operator")
	if _, err := findActor(m.Live(), operator); err != nil {
		return client.Swap{}, err
	}
	// One module at a time is held in memory, and a slow upload holds up no other change.
	release, err := take(r.Context(), m.transfer)
	if err != nil {
		return client.Swap{}, err
	}
	defer release()
	wasm, err := readBody(r, "a module", app.MaxModule)
	if err != nil {
		return client.Swap{}, err
	}
	return change(r.Context(), m, func(live *app.Live) (client.Swap, error) {
		i, err := findActor(live, operator)
		if err != nil {
			return client.Swap{}, err
		}
		swapped, err := live.Swap(r.Context(), i, wasm)
		return client.Swap{SHA256: swapped.SHA256, Running: swapped.Running, PauseNS: int64(swapped.Pause)}, err
	})
}
