// Package reference describes what a pipeline file may hold: as listings, as the
// tables in the docs, and as a JSON Schema. All come from what parsing itself uses.
package reference

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
)

// A Component is one entry of a listing.
type Component struct {
	Name, Summary string
	// Own is true for Brume's own components, and false for Benthos's stock ones.
	Own     bool
	Options []Option
}

// An Option is one row of a listing. All its text is on one line.
type Option struct {
	// Name is dotted for an option inside a table, and has [] after a list of tables.
	Name string
	Type string
	// Default is written as in TOML. It is empty if there is none, or if it is itself empty.
	Default  string
	Required bool
	Help     string
}

// Components lists those of one kind, Brume's own first.
func Components(connectors *connector.Registry, kind connector.Kind) []Component {
	var own, stock []Component
	for _, c := range benthos.Describe(connectors, kind) {
		entry := Component{
			Name: c.Name, Summary: oneLine(c.Summary), Own: c.Own, Options: fieldRows("", c.Config.Fields, c.Own),
		}
		if c.Own {
			own = append(own, entry)
		} else {
			stock = append(stock, entry)
		}
	}
	return append(own, stock...)
}

func fieldRows(prefix string, fields []benthos.Field, own bool) []Option {
	var rows []Option
	for _, f := range fields {
		if f.Deprecated {
			continue
		}
		row := Option{Name: prefix + f.Name, Type: fieldType(f), Required: f.Required(), Help: oneLine(f.Help)}
		if !own { // Benthos's help runs to pages.
			first, _, _ := strings.Cut(strings.TrimSpace(f.Help), "\n\n")
			row.Help = oneLine(first)
		}
		if written := string(f.Default); !slices.Contains([]string{`""`, "[]", "null"}, written) &&
			!strings.HasPrefix(written, "{") {
			row.Default = jsonEscapes.Replace(written)
		}
		rows = append(rows, row)
		if _, many := f.Item(); many {
			row.Name += "[]"
		}
		rows = append(rows, fieldRows(row.Name+".", f.Fields, own)...)
	}
	return rows
}

func fieldType(f benthos.Field) string {
	item, many := f.Item()
	switch {
	case f.Shape == benthos.ShapeMap:
		return "table of " + plural(fieldType(item))
	case many:
		return "list of " + plural(fieldType(item))
	case f.Allowed() != nil:
		return choices(f.Allowed())
	case f.Bloblang:
		return "mapping"
	case f.IsDuration():
		return string(pipeline.TypeDuration)
	}
	names := map[string]pipeline.Type{
		benthos.TypeString: pipeline.TypeText, benthos.TypeInt: pipeline.TypeInt, benthos.TypeFloat: "number",
		benthos.TypeBool: pipeline.TypeBool, benthos.TypeObject: pipeline.TypeTable, "unknown": "any value",
	}
	return cmp.Or(string(names[f.Type]), f.Type)
}

func plural(name string) string {
	if name == string(pipeline.TypeText) || strings.ContainsAny(name, `" `) {
		return name
	}
	return name + "s"
}

func choices(allowed []string) string {
	quoted := make([]string, len(allowed))
	for i, choice := range allowed {
		quoted[i] = strconv.Quote(choice)
	}
	return strings.Join(quoted, ", ")
}

func optionRows(prefix string, options []pipeline.Option) []Option {
	var rows []Option
	for _, o := range options {
		row := Option{
			Name: prefix + o.Name, Type: string(o.Type), Default: o.Default, Required: o.Required, Help: o.Help,
		}
		if o.Choices != nil {
			row.Type = choices(o.Choices)
		}
		if o.Default != "" && o.Type != pipeline.TypeInt && o.Type != pipeline.TypeBool {
			row.Default = strconv.Quote(o.Default)
		}
		rows = append(append(rows, row), optionRows(row.Name+".", o.Fields)...)
	}
	return rows
}

var (
	// Benthos writes links in AsciiDoc: xref:page[text], https://host[text^] and <<anchor, text>>.
	link        = regexp.MustCompile(`(?:xref:|https?://)\S*?\[([^\]]*?)\^?\]|<<(?:[^,>]*,\s*)?([^>]*)>>`)
	jsonEscapes = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
)

func oneLine(text string) string {
	return strings.Join(strings.Fields(link.ReplaceAllString(text, "$1$2")), " ")
}
