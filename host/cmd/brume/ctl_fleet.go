package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/base/console"
)

// hostsAtOnce bounds the hosts that status asks at a time.
const hostsAtOnce = 128

func (x *ctlCLI) rollbackCommand() *cobra.Command {
	return x.verb("rollback [PIPELINE]", "Go back one release, until a newer one is pushed",
		x.onPipeline(func(ctx context.Context, name string) error {
			p, err := x.host.Rollback(ctx, name)
			if err != nil {
				return err
			}
			return show(x, p, append([][]string{sentence("%s is %s", p.Name, p.State)}, releaseRows(p.Release)...)...)
		}))
}

// tokenFileFor returns given, or if that is a folder, the host's file in it.
func tokenFileFor(given, address string) string {
	u, err := url.Parse(address)
	if info, _ := os.Stat(given); err != nil || info == nil || !info.IsDir() {
		return given
	}
	if _, err := os.Stat(filepath.Join(given, u.Host)); err == nil {
		return filepath.Join(given, u.Host)
	}
	return filepath.Join(given, u.Hostname())
}

func shortDigest(digest string) string {
	return fmt.Sprintf("%.12s", strings.TrimPrefix(digest, "sha256:"))
}

func oneLine(text string) string { return strings.ReplaceAll(text, "\n", "; ") }

// attemptNote describes the last attempt, unless that is the release that runs.
func attemptNote(r *client.Release) string {
	a := r.LastAttempt
	if a == nil || a.Digest == r.Digest {
		return ""
	}
	note := shortDigest(a.Digest) + " " + strings.ReplaceAll(a.Outcome, "_", " ")
	if a.Reason != "" {
		note += ": " + oneLine(a.Reason)
	}
	return note
}

func releaseRows(r *client.Release) (rows [][]string) {
	if r == nil {
		return nil
	}
	rows = [][]string{sentence("release %s of %s, pushed %s", r.Digest, r.Source, r.Published.Format(time.RFC3339))}
	if r.Digest == "" {
		rows = [][]string{sentence("no release of %s runs", r.Source)}
	}
	if r.Stopped != "" {
		rows = append(rows, sentence("stopped: %s", oneLine(r.Stopped)))
	}
	if r.Trial != "" {
		rows = append(rows, sentence("on trial %s", r.Trial))
	}
	if note := attemptNote(r); note != "" {
		rows = append(rows, sentence("last attempt: %s", note))
	}
	if r.Trouble != "" {
		rows = append(rows, sentence("registry: %s", r.Trouble))
	}
	return rows
}

// idleRelease returns nil, unless the host follows a tag and runs none of its releases.
func idleRelease(ctx context.Context, host *client.Client) *client.Release {
	if r, err := host.ReleaseStatus(ctx); err == nil && r.Digest == "" {
		return &r
	}
	return nil
}

// A hostStatus is one host's answer, or why there is none.
type hostStatus struct {
	URL       string            `json:"url"`
	Error     string            `json:"error,omitempty"`
	Pipelines []client.Pipeline `json:"pipelines"`
	// Release is set only where no pipeline runs, to say why.
	Release *client.Release `json:"release,omitempty"`
}

// fleetStatus shows several hosts in one table. It fails, after that, if any has not answered.
func (x *ctlCLI) fleetStatus(ctx context.Context, args []string) error {
	hosts := make([]*client.Client, len(x.urls))
	for i, address := range x.urls {
		var err error
		if hosts[i], err = x.clientFor(strings.TrimSpace(address)); err != nil {
			return usageError("host %d of %d: %w", i+1, len(hosts), err)
		}
	}
	all, slots := make([]hostStatus, len(hosts)), make(chan struct{}, hostsAtOnce)
	var asking sync.WaitGroup
	for i, host := range hosts {
		slots <- struct{}{}
		asking.Go(func() {
			defer func() { <-slots }()
			one := ctlCLI{host: host}
			all[i] = hostStatus{URL: strings.TrimSpace(x.urls[i]), Pipelines: []client.Pipeline{}}
			if pipelines, err := one.pipelines(ctx, args); err != nil {
				all[i].Error = err.Error()
			} else if len(pipelines) == 0 {
				all[i].Release = idleRelease(ctx, host)
			} else {
				all[i].Pipelines = pipelines
			}
		})
	}
	asking.Wait()

	var failed error
	rows := [][]string{{"HOST", "PIPELINE", "STATE", "TAG", "RELEASE", "RATE", "SET ASIDE", "WAITING", "NOTE"}}
	for _, h := range all {
		_, name, _ := strings.Cut(h.URL, "://")
		for _, p := range h.Pipelines {
			rows = append(rows, fleetRow(name, p))
		}
		if h.Error != "" {
			failed = errors.New("not every host has answered")
		}
		if len(h.Pipelines) == 0 {
			note := cmp.Or(h.Error, "no pipeline runs")
			if h.Release != nil {
				note += ": " + cmp.Or(oneLine(h.Release.Stopped), h.Release.Trouble, attemptNote(h.Release),
					"waiting for the registry")
			}
			rows = append(rows, []string{name, "-", "-", "-", "-", "-", "-", "-", note})
		}
	}
	return cmp.Or(show(x, all, rows...), failed)
}

func fleetRow(host string, p client.Pipeline) []string {
	var in client.Flow
	var waiting int64
	var notes []string
	note := func(subject, text string) {
		if text != "" {
			notes = append(notes, subject+" "+text)
		}
	}
	tag, digest := "-", "-"
	if r := p.Release; r != nil {
		tag, digest = r.Source[strings.LastIndex(r.Source, ":")+1:], shortDigest(r.Digest)
		note("release", attemptNote(r))
		note("on trial", r.Trial)
		note("registry:", r.Trouble)
	}
	for _, input := range p.Inputs {
		in.Rate += input.In.Rate
		note(input.Name+":", linkNote(input.Connected, input.Trouble))
	}
	for _, out := range p.Outputs {
		waiting += out.BacklogRecords
		note(out.Name+":", linkNote(out.Connected, out.Trouble))
	}
	return []string{
		host, p.Name, p.State, tag, digest, rateCell(in), console.Count(p.SetAside), console.Count(waiting),
		strings.Join(notes, "; "),
	}
}
