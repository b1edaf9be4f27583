package benthos

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
)

// A Component describes an input, output, processor or scanner.
type Component struct {
	Name        string `json:"name"`
	Summary     string `json:"summary"`
	Description string `json:"description"`
	// Config describes the component's value, which is nearly always a table.
	Config Field `json:"config"`
	// Own is true for native inputs and outputs. A TopLevel one cannot be nested in another.
	Own, TopLevel bool                   `json:"-"`
	Capabilities  connector.Capabilities `json:"-"`
	stockRules
}

// The types of a Field, besides each kind.
const (
	TypeString = "string"
	TypeInt    = "int"
	TypeFloat  = "float"
	TypeBool   = "bool"
	TypeObject = "object"
)

// The shapes of a Field that holds more than one value of its type.
const (
	ShapeList  = "array"
	ShapeLists = "2darray"
	ShapeMap   = "map"
)

// A Field describes one option of a component.
type Field struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Shape string `json:"kind"`
	Help  string `json:"description"`
	// Default is JSON, or empty if there is none.
	Default    json.RawMessage   `json:"default"`
	Examples   []json.RawMessage `json:"examples"`
	Optional   bool              `json:"is_optional"`
	Deprecated bool              `json:"is_deprecated"`
	Secret     bool              `json:"is_secret"`
	// Interpolated text may hold ${! ... }. Bloblang text is a whole mapping.
	Interpolated bool `json:"interpolated"`
	Bloblang     bool `json:"bloblang"`
	// Choices and NotedChoices list the allowed values, the second with a note on each.
	Choices      []string    `json:"options"`
	NotedChoices [][2]string `json:"annotated_options"`
	Fields       []Field     `json:"children"`
}

// Item describes one element of a list or map. It is false if f holds a single value.
func (f Field) Item() (Field, bool) {
	switch f.Shape {
	case ShapeLists:
		f.Shape = ShapeList
	case ShapeList, ShapeMap:
		f.Shape = ""
	default:
		return f, false
	}
	return f, true
}

// Allowed returns the values that f may have, or nil if they are not listed.
func (f Field) Allowed() []string {
	allowed := slices.Clone(f.Choices)
	for _, choice := range f.NotedChoices {
		allowed = append(allowed, choice[0])
	}
	return allowed
}

// Required reports whether the option must be given.
func (f Field) Required() bool {
	switch {
	case f.Optional, f.Deprecated, f.Default != nil:
		return false
	case len(f.Fields) > 0:
		_, many := f.Item()
		return !many && slices.ContainsFunc(f.Fields, Field.Required)
	}
	// Benthos lets a list or map be left out, and the component then does nothing.
	// That is plainly a mistake only for these.
	if _, many := f.Item(); many {
		return slices.Contains([]string{
			"paths", "urls", "topics", "seed_brokers", "inputs", "outputs", "cases",
		}, f.Name)
	}
	return true
}

// IsDuration reports whether f is text that holds a duration. Benthos doesn't say, but its default and examples do.
func (f Field) IsDuration() bool {
	found := false
	for _, sample := range append([]json.RawMessage{f.Default}, f.Examples...) {
		var text string
		if json.Unmarshal(sample, &text) != nil || text == "" {
			continue
		}
		if _, err := time.ParseDuration(text); err != nil || text == "0" {
			return false
		}
		found = true
	}
	return found && f.Type == TypeString && !f.Interpolated
}

// Describe describes every usable component of a kind, by name. That includes
// those that the program has registered in Benthos's global environment.
func Describe(connectors *connector.Registry, kind connector.Kind) []Component {
	c := newCatalog(connectors)
	var all []Component
	for _, name := range c.names(kind) {
		component, _ := c.find(kind, name)
		all = append(all, component)
	}
	return all
}
