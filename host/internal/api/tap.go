package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
)

const (
	maxTaps        = 16
	defaultTapRate = "20"
	maxTapRate     = 1000
	// tapQueue bounds the samples that wait for a client, and maxSample the size of a payload or key in one.
	tapQueue  = 256
	maxSample = 8 << 10
)

// A sampler passes records from the engine to a client, and never waits for it.
type sampler struct {
	// allowed is how many more records may pass in this second.
	allowed atomic.Int64
	dropped atomic.Int64
	queue   chan client.Sample
}

// see runs on the engine's goroutine, which alone fills the queue.
func (s *sampler) see(port string, rec *record.Record) {
	if s.allowed.Load() <= 0 || len(s.queue) == cap(s.queue) {
		s.dropped.Add(1)
		return
	}
	s.allowed.Add(-1)
	sample := client.Sample{Port: port, Key: string(rec.Key[:min(len(rec.Key), maxSample)]), Dropped: s.dropped.Swap(0)}
	if rec.Time != record.NoTime {
		sample.Time = time.Unix(0, rec.Time).UTC()
	}
	switch payload, err := rec.Bytes(); {
	case err != nil:
		sample.Text = err.Error()
	case len(payload) > maxSample:
		sample.Text = string(payload[:maxSample])
	default:
		sample.Record = bytes.Clone(payload)
	}
	s.queue <- sample
}

func (s *Server) tap(w http.ResponseWriter, r *http.Request) error {
	m, err := s.findPipeline(r)
	if err != nil {
		return err
	}
	live, node := m.Live(), r.PathValue("node")
	if _, err := indexOf("node", node, app.NodeNames(live.Spec)); err != nil {
		return err
	}
	rate, err := wholeNumber("rate", cmp.Or(r.URL.Query().Get("rate"), defaultTapRate), maxTapRate)
	if err != nil {
		return err
	}
	select {
	case s.taps <- struct{}{}:
	default:
		return failure(http.StatusTooManyRequests, "%d taps are open, which is the most; close one first", maxTaps)
	}

	samples := &sampler{queue: make(chan client.Sample, tapQueue)}
	samples.allowed.Store(int64(rate))
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	started, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		defer func() { <-s.taps }()
		ended <- live.Tap(ctx, &engine.Tap{Node: node, See: samples.see}, func() { close(started) })
	}()
	select {
	case <-started:
	case err := <-ended:
		return err
	case <-time.After(quick):
		return context.DeadlineExceeded
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	samples.send(w, int64(rate), ended)
	return nil
}

// send writes samples until the tap has ended, or the client takes no more.
func (s *sampler) send(w http.ResponseWriter, rate int64, ended <-chan error) {
	out, response := json.NewEncoder(paced{w}), http.NewResponseController(w)
	second := time.NewTicker(time.Second)
	defer second.Stop()
	for quiet := true; len(s.queue) > 0 || response.Flush() == nil; {
		var sample client.Sample
		select {
		case sample = <-s.queue:
			if quiet = false; !json.Valid(sample.Record) || !utf8.Valid(sample.Record) {
				sample.Record, sample.Text = nil, sample.Text+string(sample.Record)
			}
		case <-second.C:
			if s.allowed.Store(rate); !quiet {
				quiet = true
				continue
			}
			sample.Dropped = s.dropped.Swap(0)
		case <-ended:
			return
		}
		if out.Encode(sample) != nil {
			return
		}
	}
}
