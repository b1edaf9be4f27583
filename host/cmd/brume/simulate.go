package main

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/tool/simulate"
)

func (c *cli) simulateCommand() *cobra.Command {
	var o simulate.Options
	var interval, lasting, until string
	cmd := &cobra.Command{
		Use:   "simulate [FILE]",
		Short: "Send a data file's records, or synthetic readings, to an output at a set pace",
		Example: `  brume simulate --machines 3 --to 'mqtt://localhost/plant/{machine}/sensors'
  brume simulate shift.csv --time ts --speed 60 --key machine --to kafka://localhost:9092/readings`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				o.File = args[0]
			}
			if err := checkSimulateFlags(cmd, o); err != nil {
				return err
			}
			if err := parsePace(&o.Pace, interval, lasting, until); err != nil {
				return err
			}
			return c.simulate(cmd.Context(), o)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&o.To, "to", "",
		"send to this `place`: mqtt://HOST/TOPIC, kafka://HOST/TOPIC, an http URL or a file (default standard output)")
	f.StringVar(&o.Format, "format", "", "send in this `format`: json, csv, avro or raw")
	f.StringVar(&o.Schema, "schema", "", "send Avro with the schema in this `file`")
	f.StringVar(&o.SchemaRegistry, "schema-registry", "", "send Avro framed for the registry at this `URL`")
	f.StringArrayVar(&o.Set, "set", nil, "further options of the output, or its whole component, as `TOML`")
	f.StringVar(&o.Output, "output", "", "send as an output of a pipeline does, given as `PIPELINE:NAME`")
	f.StringSliceVar(&o.Key, "key", nil, "the `fields` that make each record's key")
	f.StringVar(&o.Stamp, "stamp", "", "set this `field` to the time of sending")

	f.StringVar(&interval, "interval", simulate.DefaultInterval.String(), "the `duration` between two records")
	f.StringVar(&o.Time, "time", "", "keep the pace that is recorded in this `field`")
	f.Float64Var(&o.Speed, "speed", 1, "go faster by this `factor`; 0 is as fast as possible")
	f.Int64Var(&o.Count, "count", 0, "stop after this `number` of records")
	f.StringVar(&lasting, "for", "", "stop after this `duration`")
	f.StringVar(&until, "until", "", "stop at this `time`: RFC 3339, or the next 18:30 on the local clock")
	f.BoolVar(&o.Loop, "loop", false, "start the file again at its end")

	f.StringVar(&o.InputFormat, "input-format", "", "the file's `format`, if its extension doesn't say")
	f.StringVar(&o.Each, "each", "", "the `field` that holds an array of readings")
	f.StringVar(&o.TimeFormat, "time-format", "", "the `format` of --time, as time_format in a pipeline")
	f.StringVar(&o.TimeZone, "time-zone", "", "the `zone` of times that name none")
	f.StringArrayVar(&o.SetInput, "set-input", nil, "further options of the input, as `TOML`")

	f.IntVar(&o.Machines, "machines", 1, "the `number` of synthetic machines")
	f.IntVar(&o.Seed, "seed", 1, "the same `number` gives the same synthetic readings")
	f.StringVar(&o.Start, "start", "now", "the `time` of the first synthetic reading")
	return cmd
}

// checkSimulateFlags refuses the flags that would otherwise do nothing.
func checkSimulateFlags(cmd *cobra.Command, o simulate.Options) error {
	for _, rule := range []struct {
		holds bool
		flags []string
		why   string
	}{
		{o.File == "", []string{"time", "loop", "input-format", "each"}, "needs a FILE"},
		{o.File != "", []string{"machines", "seed", "start"},
			"is for synthetic readings; leave it out, or leave out FILE"},
		{o.File == "-", []string{"loop"}, "cannot read standard input again; name a file"},
		{o.Time != "", []string{"interval"}, "and --time both set the pace; choose one"},
		{o.Time == "", []string{"time-format", "time-zone"}, "needs --time"},
		{o.Output != "", []string{"to", "format", "schema", "schema-registry", "set"},
			"cannot change the output that --output names"},
		{!(o.Speed >= 0) || math.IsInf(o.Speed, 0), []string{"speed"},
			"must be a factor such as 0.5 or 60, or 0 for as fast as possible"},
		{o.Count < 1, []string{"count"}, "must be at least 1"},
	} {
		if i := slices.IndexFunc(rule.flags, cmd.Flags().Changed); rule.holds && i >= 0 {
			return usageError("--%s %s", rule.flags[i], rule.why)
		}
	}
	return nil
}

func parsePace(pace *simulate.Pace, interval, lasting, until string) (err error) {
	if pace.Interval, err = record.ParseDuration(interval); err != nil || pace.Interval < 0 {
		return usageError("--interval is %q; write a duration such as 250ms, or 0 for as fast as possible", interval)
	}
	if lasting != "" {
		if pace.For, err = record.ParseDuration(lasting); err != nil || pace.For <= 0 {
			return usageError("--for is %q; write a duration such as 90s or 8h", lasting)
		}
	}
	if until != "" {
		if pace.Until, err = simulate.ParseUntil(until, time.Now()); err != nil {
			return usageError("--until is %q, %v", until, err)
		}
	}
	return nil
}

func (c *cli) simulate(ctx context.Context, o simulate.Options) error {
	log := c.log
	if c.level.Level() == slog.LevelInfo { // The user wrote no pipeline, so its log would only confuse.
		log = slog.New(console.NewHandler(c.console, slog.LevelWarn))
	}
	a := c.newApp(app.Options{Log: log})
	defer a.Close()
	sim, err := simulate.New(ctx, a, o)
	if err != nil {
		return err
	}
	stop := c.showStatus(func() string { return simulationProgress(sim.Status()) })
	err = sim.Run(ctx)
	stop()

	s := sim.Status()
	if err != nil && s.Sent == 0 {
		return err
	}
	c.log.Info(fmt.Sprintf("%s sent, %s set aside, in %s (%s a second)",
		records(s.Sent), console.Count(s.DeadLetters), s.Elapsed.Round(time.Millisecond), sendRate(s)))
	switch {
	case err == nil && s.Undelivered > 0:
		return fmt.Errorf("%s never reached the output", records(s.Undelivered))
	case err == nil && s.DeadLetters > 0 && ctx.Err() == nil:
		return &exitError{status: exitSetAside}
	}
	return err
}

func simulationProgress(s simulate.Status) string {
	line := fmt.Sprintf("%s sent, %s/s", console.Count(s.Sent), sendRate(s))
	if s.Progress >= 0 {
		line = console.Bar(s.Progress) + "  " + line
	}
	return line
}

func sendRate(s simulate.Status) string {
	return console.Count(int64(math.Round(float64(s.Sent) / max(s.Elapsed.Seconds(), 1e-6))))
}
