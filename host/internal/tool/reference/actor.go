package reference

import (
	"strings"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// Params lists an actor's params.
func Params(d *abi.Description) []Option {
	var rows []Option
	for _, p := range d.Params {
		row := Option{
			Name: p.Name, Type: p.Type, Default: jsonEscapes.Replace(string(p.Default)),
			Required: p.Required, Help: p.Help,
		}
		if p.ShapesState {
			row.Help = strings.TrimSpace(row.Help + " (Shapes state.)")
		}
		rows = append(rows, row)
	}
	return rows
}

// Tables lists the tables of a pipeline file, with the options that they take whatever their component.
func Tables() []Component {
	return []Component{
		{
			Name: "input", Summary: "What every [input.NAME] takes beside its component.",
			Options: optionRows("", pipeline.InputOptions()),
		},
		{Name: "actor", Summary: "What every [actor.NAME] takes.", Options: optionRows("", pipeline.ActorOptions())},
		{
			Name: "output", Summary: "What every [output.NAME] takes beside its component.",
			Options: optionRows("", pipeline.OutputOptions()),
		},
		{Name: "state", Summary: "Where and how state is kept.", Options: optionRows("", pipeline.StateOptions())},
	}
}
