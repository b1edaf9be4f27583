package reference

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/format/formats"
	"github.com/brume-edge/brume/host/internal/wiring"
	"github.com/brume-edge/brume/internal/docparts"
	"github.com/brume-edge/brume/internal/must"
)

const docs = "../../../../docs/"

var connectors = wiring.Connectors()

func TestTheReferenceIsCurrent(t *testing.T) {
	for name, options := range map[string][]pipeline.Option{
		"top": pipeline.TopOptions(), "input": pipeline.InputOptions(), "actor": pipeline.ActorOptions(),
		"output": pipeline.OutputOptions(), "state": pipeline.StateOptions(),
	} {
		docparts.Part(t, docs+"reference/options.md", name, optionTable(optionRows("", options)))
	}
	for name, text := range map[string]string{
		"capabilities":     capabilityTables(),
		"own inputs":       sections("Input", connector.KindInput),
		"own outputs":      sections("Output", connector.KindOutput),
		"stock components": stockTable(),
	} {
		docparts.Part(t, docs+"reference/components.md", name, text)
	}
	docparts.Part(t, docs+"formats.md", "formats", formatTable())
	docparts.Part(t, docs+"reference/api.md", "routes", routeTable(t))
	docparts.File(t, docs+"pipeline.schema.json", string(JSONSchema(connectors)))
}

func optionTable(options []Option) string {
	if len(options) == 0 {
		return "It has no options.\n"
	}
	text := docparts.Header("Option", "Type", "Default", "Meaning")
	for _, o := range options {
		text += docparts.Row("`"+o.Name+"`", o.Type, docparts.Default(o.Default, o.Required), o.Help)
	}
	return text
}

func capabilityTables() string {
	yes := map[bool]string{true: "yes", false: "no"}
	text := docparts.Header("Input", "Delivery", "Resumes", "Finite", "Can migrate")
	for _, input := range Components(connectors, connector.KindInput) {
		c := connectors.Capabilities(connector.KindInput, input.Name)
		ends := yes[c.Finite.Holds(nil)]
		if c.Finite != nil && (!c.Finite.Holds(nil) || c.Delivery == connector.Inherited) {
			ends = "by its options"
		}
		movable := yes[c.Migration == connector.Movable]
		text += docparts.Row("`"+input.Name+"`", c.Delivery.String(), yes[c.HasPosition], ends, movable)
	}
	text += "\n" + docparts.Header("Output", "Delivery", "Can migrate")
	for _, output := range Components(connectors, connector.KindOutput) {
		c := connectors.Capabilities(connector.KindOutput, output.Name)
		text += docparts.Row("`"+output.Name+"`", c.Delivery.String(), yes[c.Migration == connector.Movable])
	}
	return text
}

func sections(title string, kind connector.Kind) string {
	text := "\n"
	for _, c := range Components(connectors, kind) {
		if c.Own {
			text += fmt.Sprintf("## %s `%s`\n\n%s\n\n%s\n", title, c.Name, c.Summary, optionTable(c.Options))
		}
	}
	return text
}

func stockTable() string {
	text := docparts.Header("Kind", "Components")
	for _, kind := range connector.Kinds() {
		var names []string
		for _, c := range Components(connectors, kind) {
			if !c.Own {
				names = append(names, "`"+c.Name+"`")
			}
		}
		text += docparts.Row(string(kind), strings.Join(names, ", "))
	}
	return text
}

func formatTable() string {
	text := docparts.Header("Format", "Extensions", "Is")
	for _, f := range formats.All {
		var extensions []string
		for _, extension := range f.Extensions {
			extensions = append(extensions, "`"+extension.Name+"`")
		}
		text += docparts.Row("`"+f.Name+"`", strings.Join(extensions, ", "), f.Help)
	}
	return text
}

func routeTable(t *testing.T) string {
	var api struct {
		Paths map[string]map[string]struct{ Summary string }
	}
	must.OK(t, json.Unmarshal(must.Read(t, "../../api/openapi.json"), &api))
	text := docparts.Header("Route", "Does")
	for _, path := range slices.Sorted(maps.Keys(api.Paths)) {
		for _, method := range slices.Sorted(maps.Keys(api.Paths[path])) {
			text += docparts.Row("`"+strings.ToUpper(method)+" "+path+"`", api.Paths[path][method].Summary)
		}
	}
	return text
}
