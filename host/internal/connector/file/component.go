// Package file holds the components that read and write files, standard input and standard output.
package file

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

// Input describes the file input.
func Input() connector.Input {
	return connector.Input{
		Name: "file",
		Spec: service.NewConfigSpec().
			Summary("Reads files to their end, or follows them, each record exactly once. "+
				"With stored state, the next run reads only what is new.").
			Description("The metadata `path` names a record's file.").
			Fields(
				service.NewStringListField("paths").
					Description("Files or glob patterns, read in this order. "+
						"A pattern's matches are sorted with numbers by value, and rotated files oldest first. "+
						"A `.gz` file is decompressed."),
				service.NewBoolField("follow").Default(false).
					Description(
						"Keep reading as files grow, appear and rotate. A line counts once it has its line break."),
				service.NewBoolField("whole").Default(false).
					Description("Take each whole file as one raw record."),
			),
		Capabilities: connector.Capabilities{
			Delivery: connector.ExactlyOnce, HasPosition: true, Migration: connector.HostBound,
			Finite: readsToTheEnd, ReadsFiles: readsToTheEnd, Peek: peek,
			Roles: map[string]connector.Role{"paths": connector.Glob},
		},
		New:     connector.WithOptions(newInput),
		StandIn: connector.StandIn{Describe: describeCase, Format: formatOfPaths},
	}
}

// Output describes the file output.
func Output() connector.Output {
	return connector.Output{
		Name: "file",
		Spec: service.NewConfigSpec().
			Summary("Appends records to a file, or to an archive of many, each exactly once.").
			Fields(
				service.NewStringField("path").
					Description("The file. It and its folders are made if need be. "+
						"Its extension decides the format, unless that is set, and `.gz` compresses it. "+
						"`{date}` and `{hour}` stand for a record's event time, and `{name}` for one of its fields."),
				service.NewStringField("time_zone").Default("UTC").
					Description("The zone of `{date}` and `{hour}`, such as `Europe/Berlin` or `+02:00`."),
			),
		Capabilities: connector.Capabilities{
			Delivery: connector.ExactlyOnce, HasPosition: true, Migration: connector.Movable, Sharing: connector.InTurn,
			Roles: map[string]connector.Role{"path": connector.File},
		},
		New: connector.WithOptions(newOutput),
	}
}

// Stdin describes the stdin input.
func Stdin() connector.Input {
	return connector.Input{
		Name: "stdin",
		Spec: connector.SpecOf().Summary(
			"Reads standard input to its end. What a crash interrupts cannot be read again."),
		Capabilities: connector.Capabilities{
			Migration: connector.HostBound, Finite: connector.Always, ReadsStdin: true, Peek: connector.AsItIs,
		},
		New: newStdin,
	}
}

// Stdout describes the stdout output.
func Stdout() connector.Output {
	return connector.Output{
		Name: "stdout",
		Spec: connector.SpecOf().Summary(
			"Writes records to standard output, a line each. After a crash, the last ones may be written again."),
		Capabilities: connector.Capabilities{
			Delivery: connector.AtLeastOnce, Migration: connector.Movable, Sharing: connector.InTurn,
		},
		New: func(_ *service.ParsedConfig, env connector.Env) (stream.Output, error) { return newStdout(env) },
	}
}

// readsToTheEnd holds unless follow is true, or is left to a variable.
func readsToTheEnd(options pipeline.Table) bool {
	follow := options["follow"]
	return follow == nil || follow == false || follow == "false"
}

// peek reads what the files hold now, and ends.
func peek(options pipeline.Table) error {
	delete(options, "follow")
	return nil
}

func describeCase(a connector.Address) (_ *record.Source, meta record.Meta, _ error) {
	if a.File != "" {
		meta = record.Meta{connector.LocalHeader("path", a.File)}
	}
	return nil, meta, nil
}

func formatOfPaths(options pipeline.Table, format record.Format) record.Format {
	if paths := connector.Texts(options["paths"]); len(paths) > 0 {
		return formats.ForFile(paths[0], format)
	}
	return format
}
