package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/tool/reference"
)

func (c *cli) listCommand() *cobra.Command {
	var opts app.Options
	var schema bool
	cmd := &cobra.Command{
		Use:   "list [NAME]",
		Short: "List the actors, inputs and outputs, or the options of one",
		Args:  arguments,
		RunE: func(_ *cobra.Command, args []string) (err error) {
			a := c.newApp(opts)
			defer a.Close()
			var text string
			switch {
			case schema && len(args) > 0:
				err = usageError("--schema describes a whole pipeline file, and takes no name")
			case schema:
				text = string(reference.JSONSchema(a.Connectors))
			case len(args) > 0:
				text, err = listOne(a, args[0])
			default:
				text = listAll(a)
			}
			if err == nil {
				_, err = io.WriteString(c.stdout, text)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&schema, "schema", false, "print the JSON Schema of pipeline files, for editors")
	pluginsFlag(cmd, &opts.PluginDirs)
	return cmd
}

func actorEntry(a *app.App, name string) (reference.Component, error) {
	found, err := a.Inspect(name, abi.Config{})
	if err != nil {
		return reference.Component{}, err
	}
	entry := reference.Component{Name: name, Summary: found.Summary, Options: reference.Params(found.Description)}
	if found.Module != "" {
		entry.Summary = strings.TrimSpace(entry.Summary + " (" + found.Module + ")")
	}
	return entry, nil
}

func listAll(a *app.App) string {
	var text strings.Builder
	row := func(name, summary string) {
		fmt.Fprintf(&text, "  %-12s %s\n", console.Plain(name), console.Plain(summary))
	}
	text.WriteString("Actors, for use = \"NAME\"\n")
	for _, name := range a.ActorNames() {
		// One broken plugin must not hide the rest.
		if entry, err := actorEntry(a, name); err != nil {
			row(name, "Cannot be used: "+err.Error())
		} else {
			row(name, entry.Summary)
		}
	}
	section := func(title string, components []reference.Component) {
		text.WriteString("\n" + title + "\n")
		var stock []string
		for _, c := range components {
			if c.Own {
				row(c.Name, c.Summary)
			} else {
				stock = append(stock, c.Name)
			}
		}
		text.WriteString(wrap("  ", "From Benthos: "+strings.Join(stock, ", ")))
	}
	section("Inputs", reference.Components(a.Connectors, connector.KindInput))
	section("Outputs", reference.Components(a.Connectors, connector.KindOutput))
	section("Processors, for an actor's processors", reference.Components(a.Connectors, connector.KindProcessor))
	return text.String() + "\n`brume list NAME` shows the options of one, and `brume list input`, `actor`, " +
		"`output` or `state` those of a table.\n"
}

// listOne shows all that have the name, as an input and an output often do.
func listOne(a *app.App, name string) (string, error) {
	var parts []string
	known := a.ActorNames()
	show := func(kind string, components ...reference.Component) {
		for _, c := range components {
			if known = append(known, c.Name); c.Name == name {
				options := cmp.Or(optionsText(c.Options), "  It has no options.\n")
				parts = append(parts, wrap("", kind+" "+c.Name+": "+c.Summary)+"\n"+options)
			}
		}
	}
	if slices.Contains(known, name) {
		entry, err := actorEntry(a, name)
		if err != nil {
			return "", usageError("%w", err)
		}
		show("Actor", entry)
	}
	show("Input", reference.Components(a.Connectors, connector.KindInput)...)
	show("Output", reference.Components(a.Connectors, connector.KindOutput)...)
	show("Processor", reference.Components(a.Connectors, connector.KindProcessor)...)
	show("Table", reference.Tables()...)
	if parts == nil {
		if suggest.Nearest(name, known) == "" {
			return "", usageError("nothing is named %q; `brume list` shows what there is", name)
		}
		return "", usageError("nothing is named %q%s", name, suggest.Hint(name, known))
	}
	return strings.Join(parts, "\n"), nil
}

func optionsText(options []reference.Option) string {
	var text strings.Builder
	for _, o := range options {
		about := o.Type
		if o.Required {
			about += "; required"
		} else if o.Default != "" {
			about += "; default " + o.Default
		}
		text.WriteString("  " + console.Plain(o.Name+" ("+about+")") + "\n" + wrap("      ", o.Help))
	}
	return text.String()
}

// wrap breaks text into indented lines that are safe for a terminal.
func wrap(indent, text string) string {
	const width = 100
	var lines []string
	for word := range strings.FieldsSeq(console.Plain(text)) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, indent+word)
		}
	}
	return strings.Join(append(lines, ""), "\n")
}
