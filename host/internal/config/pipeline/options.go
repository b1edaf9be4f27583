package pipeline

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A gateway often has no time zone database.

	"github.com/brume-edge/brume/host/internal/core/record"
)

// MaxParallelism is the number of key groups, and so the most instances that an actor can use.
const MaxParallelism = 128

const largestSize = 1 << 50

// TopOptions lists the keys that come before the first table of a file.
func TopOptions() []Option { return topOptions(new(Pipeline)) }

// InputOptions lists the keys of an input, besides its component.
func InputOptions() []Option { return inputOptions(new(Input)) }

// ActorOptions lists the keys of an actor.
func ActorOptions() []Option { return actorOptions(new(Actor), new([]string)) }

// OutputOptions lists the keys of an output, besides its component.
func OutputOptions() []Option { return outputOptions(new(Output), new([]string)) }

// StateOptions lists the keys of [state].
func StateOptions() []Option { return stateOptions(new(State)) }

func topOptions(p *Pipeline) []Option {
	return []Option{
		textAs("name", func(name string) error {
			if name != folderName(name) {
				return fmt.Errorf(
					"%q cannot name the pipeline's state folder; use up to %d letters, digits, - and _, as in %q",
					name, maxName, folderName(name))
			}
			p.Name = name
			return nil
		}, "Names the pipeline in logs, and its state folder. Default: the file's name without its extension."),
	}
}

func stateOptions(s *State) []Option {
	return []Option{
		optionalText("dir", &s.Dir, "The folder that holds the state.").asPath(),
		choice("store", func(store string) { s.Store = store }, []string{"local", "kafka", "memory"},
			"Where commits go; `kafka` lets several hosts share the pipeline. "+
				"Default: `memory` if there is no folder and every input is finite, else `local`."),
		commitIntervalOption(s),
		boolean("final", &s.Final, "Closes every window when the inputs end, as `--final` does."),
		size("cache", &s.Cache, 1<<10, largestSize,
			"How much keyed state is held in memory. The rest stays on disk.").or("64MiB"),
		size("max_dead_letters", &s.MaxDeadLetters, 1<<10, largestSize,
			"How much room dead letters may take in the store. Default: an eighth of the disk, and 64 MiB at least."),
		optionalText("host", &s.Host, "With `store = \"kafka\"`, this host's own name. One that starts under the "+
			"name of a dead host takes over at once. Default: made up, and kept in the state folder."),
		integer("standbys", &s.Standbys, 0, 8, "With `store = \"kafka\"`, "+
			"how many other hosts keep a copy of each partition's state, to take over warm.").or("0"),
		duration("session_timeout", &s.SessionTimeout, time.Second,
			"With `store = \"kafka\"`, how long a host may be silent before others take its partitions. "+
				"Brokers allow 6s at least, by default.").or("10s"),
	}
}

func inputOptions(in *Input) []Option {
	return slices.Concat(formatOptions(&in.Format), []Option{
		size("max_size", &in.Format.MaxSize, 1, 1<<30,
			"A larger record is an error.").or(FormatSize(record.DefaultMaxSize)),
		integer("max_depth", &in.Format.MaxDepth, 1, 10000, "A record that is nested deeper is an error.").
			or(fmt.Sprint(record.DefaultMaxDepth)),
		text("each", &in.Each, "The field that holds an array of readings. Each element becomes a record."),
		texts("key", &in.Key,
			"The fields that key the state; `@name` reads metadata. Default: one key for all records."),
		timeOption(in),
		textAs("time_format", func(format string) error {
			if _, err := record.NewTimeParser(format, time.UTC); err != nil {
				return err
			}
			in.TimeFormat = format
			return nil
		}, "How `time` is written: a strftime pattern, a Go layout, `unix`, `unix_ms`, `unix_us`, `unix_ns`, "+
			"`excel`, `filetime` or `ticks`. "+
			"Default: RFC 3339 and its common spellings, or an epoch time whose size tells its unit."),
		textAs("time_zone", func(name string) (err error) {
			in.TimeZone, err = record.ParseZone(name)
			return err
		}, "The zone of times that name none, such as `Europe/Berlin`, or a fixed offset such as `+02:00`.").or("UTC"),
	}, timeOptions(in), []Option{
		text("dedupe", &in.Dedupe,
			"The field that identifies a record within its key. Repeats are dropped and counted."),
		duration("dedupe_for", &in.DedupeFor, time.Nanosecond,
			"How long `dedupe` remembers a value, in event time.").or("1h"),
		groupOption(&in.Group),
	})
}

func actorOptions(a *Actor, from *[]string) []Option {
	return []Option{
		fromOption(from),
		text("wasm", &a.Wasm, "The WebAssembly module to run.").asPath(),
		text("script", &a.Script, "The JavaScript file to run.").asPath(),
		text("use", &a.Use, "The name of a standard actor, or of a module in the plugins folder."),
		text("mapping", &a.Mapping, "A Bloblang mapping."),
		tables("processors", &a.Processors, "Benthos processors, applied in order."),
		text("source", &a.Source, "The folder that `--build` compiles into `wasm`.").asPath(),
		textAs("sha256", func(digest string) error {
			if sum, err := hex.DecodeString(digest); err != nil || len(sum) != 32 {
				return errors.New("expected 64 hexadecimal digits, as sha256sum prints them")
			}
			a.SHA256 = strings.ToLower(digest)
			return nil
		}, "The digest that the module must have."),
		openTable("params", &a.Params, "Passed to the actor, which checks them at start-up."),
		texts("key", &a.Key, "The fields that key this actor's records. Default: they keep their key."),
		either("order", &a.OrderByTime, "arrival", "time",
			"`time` holds records until the watermark passes them, and delivers them in time order."),
		integer("parallelism", &a.Parallelism, 1, MaxParallelism,
			"How many instances run side by side, each with its share of the keys. `\"auto\"` follows the load.").
			orWord("auto", &a.Auto).or("1"),
		integer("min_parallelism", &a.MinParallelism, 1, MaxParallelism,
			"With `\"auto\"`: the fewest instances.").or("1"),
		integer("max_parallelism", &a.MaxParallelism, 1, MaxParallelism,
			"With `\"auto\"`: the most instances. Default: the number of cores."),
		duration("latency_target", &a.LatencyTarget, time.Microsecond,
			"With `\"auto\"`: how long a batch may take in this actor, on average, before it gets more instances.").
			or("100ms"),
		size("memory", &a.Memory, 64<<10, 4<<30,
			"The most memory that one instance of a module or script may use.").or("128MiB"),
		duration("timeout", &a.Timeout, time.Millisecond, "The longest that one call may take.").or("5s"),
		integer("max_traps", &a.MaxTraps, 1, 1e9,
			"How many records in a row may crash the actor before the pipeline stops.").or("16"),
		duration("state_ttl", &a.StateTTL, 0,
			"How long an idle key keeps its state, in event time. `0s` is for ever.").or("0s"),
		groupOption(&a.Group),
	}
}

func outputOptions(out *Output, from *[]string) []Option {
	return slices.Concat([]Option{fromOption(from)}, outputFormatOptions(&out.Format), []Option{
		texts("fields", &out.Fields, "Keeps only these fields."),
		text("id_field", &out.IDField,
			"Puts `brume_id` in the payload, under this name. Otherwise it is a header or user property."),
		size("max_backlog", &out.MaxBacklog, 1, largestSize,
			"How much may wait for this output. Default: a quarter of the state's disk, divided among the outputs; "+
				"32MiB each with state in memory."),
		either("when_full", &out.DropOldest, "block", "drop_oldest",
			"At `max_backlog`, `block` stops the whole pipeline; `drop_oldest` keeps it going and counts the loss."),
		either("delivery", &out.BestEffort, "confirmed", "best_effort",
			"`best_effort` allows a component that cannot tell whether a record has arrived, such as `socket`, "+
				"and accepts the loss."),
		boolean("eager", &out.Eager, "Sends records before their commit: sooner, but a crash may repeat them."),
		duration("watermark_every", &out.WatermarkEvery, 0,
			"Channels: the least time between watermarks that are sent without a record. "+
				"`0s` sends none, for a receiver that waits for none.").or("1s"),
		groupOption(&out.Group),
	})
}

func fromOption(from *[]string) Option {
	return texts("from", from, "The nodes or ports to read, as `name` or `name.port`. Several are merged.").required()
}

func groupOption(group *string) Option {
	return textAs("group", func(name string) error {
		if err := CheckName(name); err != nil {
			return err
		}
		*group = name
		return nil
	}, "The micro-workflow that the node belongs to.")
}

// ResultSpacing is the least time between commits for the results of timers, or on a memory card for any results,
// unless the file sets commit_interval.
const ResultSpacing = 200 * time.Millisecond

func commitIntervalOption(s *State) Option {
	option := duration("commit_interval", &s.CommitInterval, 0,
		"The least time between writes. It delays acknowledgements and outputs. By default there is none, but "+
			"the results of timers, and on an SD card or eMMC all results, wait until `"+
			ResultSpacing.String()+"` after the last write.")
	set := option.set
	option.set = func(value any) error {
		s.HasCommitInterval = true
		return set(value)
	}
	return option
}
