package main

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app/admin"
)

// letterFlags choose dead letters, for `brume state` and `brume ctl` alike.
type letterFlags struct {
	node, key, cause, since, until string
	late                           bool
	cmd                            *cobra.Command
}

func (f *letterFlags) addTo(cmd *cobra.Command) {
	f.cmd = cmd
	flags := cmd.Flags()
	flags.StringVar(&f.node, "node", "", "only the dead letters of the node with this `name`")
	flags.StringVar(&f.key, "key", "", "only those with this `key`")
	flags.StringVar(&f.cause, "error", "", "only those whose error has this `text`")
	flags.BoolVar(&f.late, "late", false, "only late records; with --late=false, only the others")
	flags.StringVar(&f.since, "since", "",
		"only those that failed since this `time`: 2h for two hours ago, or RFC 3339")
	flags.StringVar(&f.until, "until", "", "only those that failed before this `time`")
}

// forHost returns the filter for the API, with the numbers that the arguments give.
func (f *letterFlags) forHost(numbers []string) (filter client.LetterFilter, err error) {
	// An empty variable in a script must not widen a discard to everything.
	for _, name := range []string{"node", "key", "error", "since", "until"} {
		if flag := f.cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return filter, usageError("--%s is empty; give it a value, or leave it out", name)
		}
	}
	filter = client.LetterFilter{Node: f.node, Key: f.key, Error: f.cause}
	for _, text := range numbers {
		number, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return filter, usageError("%q is not the number of a dead letter; to choose a node, use --node", text)
		}
		filter.Numbers = append(filter.Numbers, int64(number))
	}
	if f.cmd.Flag("late").Changed {
		filter.Late = &f.late
	}
	if filter.Since, err = pastTime("--since", f.since); err == nil {
		filter.Until, err = pastTime("--until", f.until)
	}
	return filter, err
}

// forStore is forHost for a stopped pipeline's store.
func (f *letterFlags) forStore(numbers []string) (admin.Filter, error) {
	given, err := f.forHost(numbers)
	filter := admin.Filter{
		Node: given.Node, Key: given.Key, Cause: given.Error, Late: given.Late, Since: given.Since, Until: given.Until,
	}
	for _, number := range given.Numbers {
		filter.Numbers = append(filter.Numbers, uint64(number))
	}
	return filter, err
}

func pastTime(flag, text string) (t time.Time, err error) {
	if text == "" {
		return t, nil
	}
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return time.Now().Add(-ago), nil
	}
	if t, err = time.Parse(time.RFC3339, text); err != nil {
		return t, usageError("%s is %q; write it as 90m, 48h or 2026-03-01T06:00:00Z", flag, text)
	}
	return t, nil
}
