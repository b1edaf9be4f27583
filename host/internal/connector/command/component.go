package command

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
)

var roles = map[string]connector.Role{"name": connector.Program}

// Input describes the subprocess input.
func Input() connector.Input {
	spec := service.NewConfigSpec().
		Summary("Runs a program, and reads a message from each line of its standard output. "+
			"What a crash interrupts cannot be read again.").
		Fields(programFields()...).
		Fields(
			linesField(),
			service.NewBoolField("restart_on_exit").Default(false).
				Description("Runs it again whenever it ends. "+
					"Otherwise the input ends with it, and an exit status other than 0 stops the pipeline."),
			service.NewIntField("max_buffer").Optional().
				Description(
					"The bytes of the longest line; a longer one goes to `errors`. Default: the input's `max_size`."),
		)
	return connector.Input{
		Name: "subprocess", Spec: spec, New: connector.WithOptions(newInput),
		Capabilities: connector.Capabilities{
			Migration: connector.Movable, Roles: roles,
		},
	}
}

// Output describes the subprocess output.
func Output() connector.Output {
	spec := service.NewConfigSpec().
		Summary("Runs a program once for each batch of records, which it reads from standard input. "+
			"They are delivered when it has read them all and exits with status 0. Otherwise it gets them again.").
		Fields(programFields()...).
		Fields(linesField(), service.NewDurationField("timeout").Default("1m").
			Description("How long one run may take before it is killed and tried again."))
	return connector.Output{
		Name: "subprocess", Spec: spec, New: connector.WithOptions(newOutput), Stateless: true,
		Capabilities: connector.Capabilities{
			Delivery: connector.AtLeastOnce, Migration: connector.Movable, Roles: roles,
		},
	}
}

// Processor describes the subprocess processor.
func Processor() connector.Processor {
	codecField := func(name, help string) *service.ConfigField {
		return service.NewStringEnumField(name, lines, prefixed, netstring).Default(lines).Description(help)
	}
	spec := service.NewConfigSpec().
		Summary(
			"Keeps a program running, writes each message to its standard input, and replaces it with the answer on "+
				"standard output. A message fails if only standard error answers, and the program then starts again.").
		Fields(programFields()...).
		Fields(
			service.NewIntField("max_buffer").Default(connector.MaxResult).
				Description("The bytes of the longest answer."),
			codecField("codec_send",
				"How messages are told apart. With `lines`, each line of a message needs an answer."),
			codecField("codec_recv", "How answers are told apart."),
		)
	return connector.Processor{
		Name: "subprocess", Spec: spec, New: connector.WithOptions(newProcessor),
		Capabilities: connector.Capabilities{
			Migration: connector.Movable, Roles: roles,
		},
	}
}

// Command describes the command processor.
func Command() connector.Processor {
	spec := service.NewConfigSpec().
		Summary("Runs a program for each message, which it reads from standard input and replaces with its standard "+
			"output. "+
			"The end of its standard error becomes the metadata `command_stderr`.").
		Fields(
			service.NewInterpolatedStringField("name").Description(nameHelp),
			service.NewBloblangField("args_mapping").Optional().
				Description("A mapping that gives the list of its arguments."),
		)
	return connector.Processor{
		Name: "command", Spec: spec, New: newCommand,
		Capabilities: connector.Capabilities{
			Migration: connector.Movable, Roles: roles,
		},
	}
}
