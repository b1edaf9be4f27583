package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/base/console"
)

// roughTime keeps three digits or so.
func roughTime(ns int64) string {
	unit := time.Duration(1)
	for time.Duration(ns)/unit >= 1000 {
		unit *= 10
	}
	return time.Duration(ns).Round(unit).String()
}

func latencyCell(l client.Latency, ns int64) string {
	if l.Count == 0 {
		return "-"
	}
	return roughTime(ns)
}

func rateCell(f client.Flow) string {
	if f.Rate < 10 {
		return fmt.Sprintf("%.1f/s", f.Rate)
	}
	return console.Count(int64(f.Rate+0.5)) + "/s"
}

func parallelismCell(o client.Operator) string {
	if o.Auto {
		return strconv.Itoa(o.Parallelism) + " (auto)"
	}
	if o.Pinned {
		return strconv.Itoa(o.Parallelism) + " (pinned)"
	}
	return strconv.Itoa(o.Parallelism)
}

func linkNote(connected bool, lastError string) string {
	if lastError == "" && !connected {
		return "not connected"
	}
	return lastError
}

// inputNote says what is wrong with an input: its link, its tags, and what it has counted itself.
func inputNote(in client.Input) string {
	var notes []string
	if link := linkNote(in.Connected, in.Trouble); link != "" {
		notes = append(notes, link)
	}
	if in.Tags != nil && in.Tags.Counts["bad"] > 0 {
		notes = append(notes, "bad tags: "+console.Count(int64(in.Tags.Counts["bad"])))
	}
	for _, name := range slices.Sorted(maps.Keys(in.Counters)) {
		if n := in.Counters[name]; n > 0 {
			notes = append(notes, strings.ReplaceAll(name, "_", " ")+": "+console.Count(n))
		}
	}
	return strings.Join(notes, "; ")
}

var nodeColumns = []string{"NODE", "KIND", "RECORDS", "RATE", "ERRORS", "P50", "P99", "WAITING", "NOTE"}

func nodeRows(p client.Pipeline) (rows [][]string) {
	for _, in := range p.Inputs {
		lag := "-"
		if in.Lag != nil {
			lag = console.Count(*in.Lag)
		}
		rows = append(rows, []string{
			in.Name, in.Component + " input", console.Count(in.In.Total), rateCell(in.In),
			console.Count(in.Errors.Total), "-", "-", lag, inputNote(in),
		})
	}
	for _, o := range p.Operators {
		rows = append(rows, []string{
			o.Name, o.Kind, console.Count(o.In.Total), rateCell(o.In), console.Count(o.Errors.Total),
			latencyCell(o.Latency, o.Latency.P50), latencyCell(o.Latency, o.Latency.P99), "-",
			fmt.Sprintf("parallelism %s, %.0f%% busy, %s a record",
				parallelismCell(o), 100*o.Busy, roughTime(o.PerRecordNS)),
		})
	}
	for _, out := range p.Outputs {
		rows = append(rows, []string{
			out.Name, out.Component + " output", console.Count(out.Out.Total), rateCell(out.Out),
			console.Count(out.Errors.Total),
			latencyCell(out.Latency, out.Latency.P50), latencyCell(out.Latency, out.Latency.P99),
			console.Count(out.BacklogRecords), linkNote(out.Connected, out.Trouble),
		})
	}
	return rows
}

func problemRows(p client.Pipeline) (rows [][]string) {
	for _, problem := range p.Problems {
		rows = append(rows, sentence("%s: %s %s", problem.Level, cmp.Or(problem.Node, p.Name), problem.Text))
	}
	return rows
}

// hostRows says which host has which partitions, where they share a pipeline.
func hostRows(partitions []client.Partition) (rows [][]string) {
	owned, followed := map[string][]int{}, map[string][]int{}
	var hosts []string
	for i, p := range partitions {
		owner := cmp.Or(p.Owner, "nobody")
		owned[owner], hosts = append(owned[owner], i), append(append(hosts, owner), p.Standbys...)
		for _, host := range p.Standbys {
			followed[host] = append(followed[host], i)
		}
	}
	slices.Sort(hosts)
	for _, host := range slices.Compact(hosts) {
		rows = append(rows, sentence("%s owns the partitions %v, and follows %v", host, owned[host], followed[host]))
	}
	return rows
}

func (x *ctlCLI) status(ctx context.Context, args []string) error {
	if len(x.urls) > 1 {
		return x.fleetStatus(ctx, args)
	}
	all, err := x.pipelines(ctx, args)
	if err != nil {
		return err
	}
	var rows [][]string
	for i, p := range all {
		if i > 0 {
			rows = append(rows, nil)
		}
		title := sentence("%s: %s, up %s, %s set aside",
			p.Name, cmp.Or(p.Outcome, p.State), time.Duration(p.UptimeNS).Round(time.Second), console.Count(p.SetAside))
		if p.Bottleneck != "" {
			title[0] += "; the bottleneck is " + p.Bottleneck
		}
		rows = append(append(rows, title, nodeColumns), nodeRows(p)...)
		rows = slices.Concat(rows, hostRows(p.Partitions), releaseRows(p.Release), problemRows(p))
	}
	if len(all) == 0 {
		rows = releaseRows(idleRelease(ctx, x.host))
	}
	return show(x, all, rows...)
}

func (x *ctlCLI) operators(ctx context.Context, args []string) error {
	if x.host == nil {
		return x.adapterOperators(ctx, args)
	}
	all, err := x.pipelines(ctx, args)
	if err != nil {
		return err
	}
	type placed struct {
		Pipeline string `json:"pipeline"`
		client.Operator
	}
	list := []placed{}
	rows := [][]string{
		{"OPERATOR", "CODE", "PARALLELISM", "BUSY", "IN", "OUT", "ERRORS", "LATE", "KEYS", "STATE", "WATERMARK LAG"},
	}
	for _, p := range all {
		for _, o := range p.Operators {
			code, lag := strings.TrimSpace(fmt.Sprintf("%s %.8s", cmp.Or(o.Actor, o.Kind), o.SHA256)), "-"
			if o.Swapped {
				code += " (swapped)"
			}
			if o.Watermark != nil {
				lag = roughTime(o.Watermark.LagNS)
			}
			list, rows = append(list, placed{p.Name, o}), append(rows, []string{
				p.Name + "/" + o.Name, code, parallelismCell(o), fmt.Sprintf("%.0f%%", 100*o.Busy),
				rateCell(o.In), rateCell(o.Out),
				console.Count(o.Errors.Total), console.Count(o.Late.Total), console.Count(o.StateKeys),
				console.Size(o.StateBytes), lag,
			})
		}
	}
	return show(x, list, rows...)
}

// adapterOperators lists the operators that answer, and then reports those that don't.
func (x *ctlCLI) adapterOperators(ctx context.Context, args []string) error {
	if len(args) > 0 {
		return usageError("adapters know no pipelines; leave out %q", args[0])
	}
	names, err := x.adapter.OperatorNames(ctx)
	var rows [][]string
	for _, name := range names {
		rows = append(rows, []string{name})
	}
	return errors.Join(show(x, client.OperatorNames{Operators: names}, rows...), err)
}

func (x *ctlCLI) latency(ctx context.Context, args []string) error {
	if x.host == nil {
		return x.adapterLatency(ctx, args[0])
	}
	pipeline, name, err := x.locate(ctx, args[0])
	if err != nil {
		return err
	}
	o, err := x.host.Operator(ctx, pipeline, name)
	if err != nil {
		return err
	}
	row := func(stretch string, l client.Latency) []string {
		cells := []string{stretch, console.Count(l.Count)}
		for _, ns := range []int64{l.Min, l.Avg, l.P50, l.P90, l.P99, l.Max} {
			cells = append(cells, latencyCell(l, ns))
		}
		return cells
	}
	return show(x, struct {
		Latency   client.Latency   `json:"latency_ns"`
		Stretches client.Stretches `json:"stretches_ns"`
	}{o.Latency, o.Stretches},
		[]string{"STRETCH", "RECORDS", "MIN", "AVG", "P50", "P90", "P99", "MAX"},
		row("splitter", o.Stretches.Splitter), row("instance", o.Stretches.Instance),
		row("merger", o.Stretches.Merger), row("whole", o.Latency))
}

func (x *ctlCLI) adapterLatency(ctx context.Context, operator string) error {
	figures, cells := map[client.LatencyType]time.Duration{}, []string{}
	for _, of := range []client.LatencyType{client.Min, client.Avg, client.Max} {
		d, err := x.adapter.Latency(ctx, operator, of)
		if err != nil {
			return err
		}
		figures[of], cells = d, append(cells, roughTime(int64(d)))
	}
	stretch, note := x.otherStretch(operator)
	return show(x, struct {
		Latency map[client.LatencyType]time.Duration `json:"latency_ns"`
		Stretch string                               `json:"stretch,omitempty"`
	}{figures, stretch}, append([][]string{{"MIN", "AVG", "MAX"}, cells}, note...)...)
}

func (x *ctlCLI) failures(ctx context.Context, pipeline string) error {
	recent, err := x.host.Failures(ctx, pipeline)
	if err != nil {
		return err
	}
	if len(recent) == 0 {
		return show(x, recent, sentence("no record of %s has failed since it was started or reloaded", pipeline))
	}
	rows := [][]string{{"TIME", "NODE", "KEY", "ERROR", "RECORD"}}
	for _, f := range recent {
		rows = append(rows, []string{
			f.At.Local().Format(time.DateTime), f.Node, cmp.Or(f.Key, "-"), f.Error, fmt.Sprintf("%.80s", f.Payload),
		})
	}
	return show(x, recent, rows...)
}

func (x *ctlCLI) keyState(ctx context.Context, args []string) error {
	pipeline, operator, err := x.locate(ctx, args[0])
	if err != nil {
		return err
	}
	state, err := x.host.State(ctx, pipeline, operator, append(args, "")[1])
	if err != nil {
		return err
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, state, "", "  "); err != nil {
		return err
	}
	var rows [][]string
	for line := range strings.SplitSeq(indented.String(), "\n") {
		rows = append(rows, []string{string(console.AppendPlainJSON(nil, []byte(line)))})
	}
	return show(x, state, rows...)
}

var errEnough = errors.New("the tap has shown enough")

func (x *ctlCLI) tapCommand() *cobra.Command {
	var rate int
	var count uint
	cmd := x.verb("tap NODE", "Show a sample of the records that a node sends, or that an output gets",
		func(ctx context.Context, args []string) error {
			pipeline, node, err := x.locate(ctx, args[0])
			if err != nil {
				return err
			}
			var shown uint
			err = x.host.Tap(ctx, pipeline, node, rate, func(s client.Sample) error {
				if s.Time.IsZero() && s.Record == nil && s.Text == "" {
					return nil
				}
				line := []string{
					s.Time.Local().Format("15:04:05.000"), cmp.Or(s.Port, "-"), cmp.Or(s.Key, "-"),
					string(s.Record) + s.Text,
				}
				if s.Dropped > 0 {
					line = append(line, "(after "+console.Count(s.Dropped)+" not shown)")
				}
				err := show(x, s, line)
				if shown++; err == nil && shown == count {
					return errEnough
				}
				return err
			})
			switch {
			case err == nil:
				x.log.Info("the tap has ended, as " + pipeline + " has stopped or been reloaded")
			case errors.Is(err, errEnough) || ctx.Err() != nil:
				return nil
			}
			return err
		})
	cmd.Flags().IntVar(&rate, "rate", 20, "show at most this `many` records a second")
	cmd.Flags().UintVar(&count, "count", 0, "stop after this `many` records")
	return cmd
}
