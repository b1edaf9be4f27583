package reference

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
)

// A schema is a part of a JSON Schema, draft 7.
type schema struct {
	Schema      string          `json:"$schema,omitempty"`
	Ref         string          `json:"$ref,omitempty"`
	Title       string          `json:"title,omitempty"`
	Description string          `json:"description,omitempty"`
	Type        types           `json:"type,omitempty"`
	Default     json.RawMessage `json:"default,omitempty"`
	Enum        []any           `json:"enum,omitempty"`
	Examples    []string        `json:"examples,omitempty"`
	Pattern     string          `json:"pattern,omitempty"`
	Minimum     *int64          `json:"minimum,omitempty"`
	Maximum     *int64          `json:"maximum,omitempty"`

	Items         *schema            `json:"items,omitempty"`
	Properties    map[string]*schema `json:"properties,omitempty"`
	PropertyNames *schema            `json:"propertyNames,omitempty"`
	MinProperties int                `json:"minProperties,omitempty"`
	// Others is false, or the *schema of the keys that Properties doesn't list.
	Others   any      `json:"additionalProperties,omitempty"`
	Required []string `json:"required,omitempty"`

	AllOf       []*schema          `json:"allOf,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	OneOf       []*schema          `json:"oneOf,omitempty"`
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

type types []string

func (t types) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

// variable matches text whose value is not known until the pipeline runs.
const variable = `\$\{`

// JSONSchema returns a JSON Schema for pipeline files, which gives editors completion
// and first checks. It accepts every valid file, but cannot refuse every invalid one.
func JSONSchema(connectors *connector.Registry) []byte {
	root := tableOf(pipeline.TopOptions())
	root.Schema, root.Title = "http://json-schema.org/draft-07/schema#", "Brume pipeline"
	root.Required = []string{"input", "output"}
	root.Definitions = map[string]*schema{
		"variable": {Type: types{"string"}, Pattern: variable},
		"text":     {Type: types{"string", "integer", "boolean"}},
		"integer":  {Type: types{"integer", "string"}, Pattern: `^\s*[-+]?[0-9]+\s*$|` + variable},
		"number":   {Type: types{"number", "string"}, Pattern: `^\s*[-+]?[0-9.]+([eE][-+]?[0-9]+)?\s*$|` + variable},
		"boolean": {
			Type:    types{"boolean", "string"},
			Pattern: `^\s*([01tTfF]|true|True|TRUE|false|False|FALSE)\s*$|` + variable,
		},
		"size": {
			Type:    types{"integer", "string"},
			Pattern: `^\s*[0-9]+(\.[0-9]+)? *(([kKmMgGtT][iI]?)?[bB])?\s*$|` + variable,
		},
		"duration": {
			Type: types{"string", "integer"}, Minimum: new(int64), Maximum: new(int64),
			Pattern: `^[-+]?(0|([0-9.]+(ns|us|µs|μs|ms|s|m|h|d))+)$|` + variable,
		},
	}
	nodes := map[string]*schema{
		"input":  tableOf(pipeline.InputOptions()),
		"actor":  tableOf(pipeline.ActorOptions()),
		"output": tableOf(pipeline.OutputOptions()),
	}
	nodes["actor"].OneOf = exactlyOne(pipeline.ActorBodies())
	for _, kind := range connector.Kinds() {
		top, nested := map[string]*schema{}, map[string]*schema{}
		for _, c := range benthos.Describe(connectors, kind) {
			name := string(kind) + "." + c.Name
			root.Definitions[name] = fieldSchema(c.Config, c.Own)
			if c.Own {
				root.Definitions[name].Description = oneLine(c.Summary)
			}
			if top[c.Name] = ref(name); !c.TopLevel {
				nested[c.Name] = ref(name)
			}
		}
		root.Definitions[string(kind)] = withComponent(objectOf(benthos.Companions(kind), true), nested)
		if node := nodes[string(kind)]; node != nil {
			withComponent(node, top)
		}
	}
	for kind, node := range nodes {
		root.Properties[kind] = &schema{
			Type: types{"object"}, Others: node, PropertyNames: &schema{Pattern: `^[A-Za-z0-9_-]+$`},
		}
		if slices.Contains(root.Required, kind) {
			root.Properties[kind].MinProperties = 1
		}
	}
	root.Properties["state"] = tableOf(pipeline.StateOptions())

	text, err := json.MarshalIndent(root, "", " ")
	if err != nil {
		panic(err) // Every default has been through a JSON parser or encoder already.
	}
	return append(text, '\n')
}

func ref(name string) *schema { return &schema{Ref: "#/definitions/" + name} }

// withComponent lets a table hold exactly one of the components.
func withComponent(table *schema, components map[string]*schema) *schema {
	maps.Copy(table.Properties, components)
	table.OneOf = exactlyOne(slices.Sorted(maps.Keys(components)))
	return table
}

func exactlyOne(keys []string) []*schema {
	var each []*schema
	for _, key := range keys {
		each = append(each, &schema{Required: []string{key}})
	}
	return each
}

// oneOrMore is a list, for which a single item may stand.
func oneOrMore(item *schema) *schema {
	return &schema{AnyOf: []*schema{{Type: types{"array"}, Items: item}, item}}
}

func oneOfWords(words []string) *schema {
	var allowed []any
	for _, word := range words {
		if allowed = append(allowed, word); json.Valid([]byte(word)) {
			allowed = append(allowed, json.RawMessage(word)) // 5 for "5"
		}
	}
	return &schema{AnyOf: []*schema{{Enum: allowed}, ref("variable")}}
}

// annotate adds help and a default to s. Draft 7 ignores what stands beside a $ref.
func annotate(s *schema, help string, fallback json.RawMessage) *schema {
	if s.Ref != "" && (help != "" || fallback != nil) {
		s = &schema{AllOf: []*schema{s}}
	}
	s.Description, s.Default = help, fallback
	return s
}

func tableOf(options []pipeline.Option) *schema {
	table := &schema{Type: types{"object"}, Properties: map[string]*schema{}, Others: false}
	for _, o := range options {
		var fallback json.RawMessage
		if o.Default != "" {
			fallback = json.RawMessage(optionRows("", []pipeline.Option{o})[0].Default)
		}
		s := annotate(optionSchema(o), o.Help, fallback)
		if o.Max > 0 {
			s.Minimum, s.Maximum = &o.Min, &o.Max
		}
		if table.Properties[o.Name] = s; o.Required {
			table.Required = append(table.Required, o.Name)
		}
	}
	return table
}

func optionSchema(o pipeline.Option) *schema {
	switch {
	case o.Choices != nil:
		return oneOfWords(o.Choices)
	case o.Word != "":
		return &schema{AnyOf: []*schema{ref(string(o.Type)), {Enum: []any{o.Word}}}}
	case o.Fields != nil:
		return tableOf(o.Fields)
	}
	switch o.Type {
	case pipeline.TypeText, pipeline.TypePath:
		return &schema{Type: types{"string"}}
	case pipeline.TypeTexts:
		return oneOrMore(&schema{Type: types{"string"}})
	case pipeline.TypeTable:
		return &schema{Type: types{"object"}}
	case pipeline.TypeTables: // Only processors has this type.
		return oneOrMore(ref(string(connector.KindProcessor)))
	}
	return ref(string(o.Type))
}

// objectOf describes a component's table. Only Brume's own get help and defaults: the others' are Benthos's to
// document.
func objectOf(fields []benthos.Field, own bool) *schema {
	table := &schema{Type: types{"object"}, Properties: map[string]*schema{}, Others: false}
	for _, f := range fields {
		s := fieldSchema(f, own)
		if own {
			s = annotate(s, oneLine(f.Help), f.Default)
		}
		if table.Properties[f.Name] = s; f.Required() {
			table.Required = append(table.Required, f.Name)
		}
	}
	return table
}

func fieldSchema(f benthos.Field, own bool) *schema {
	item, many := f.Item()
	switch {
	case f.Shape == benthos.ShapeMap:
		return &schema{Type: types{"object"}, Others: fieldSchema(item, own)}
	case many:
		return oneOrMore(fieldSchema(item, own))
	case f.Allowed() != nil && own:
		return oneOfWords(f.Allowed())
	case f.Allowed() != nil: // Some stock components allow more than they list.
		return &schema{AllOf: []*schema{ref("text")}, Examples: f.Allowed()}
	case f.Type == benthos.TypeObject:
		return objectOf(f.Fields, own)
	case slices.Contains(connector.Kinds(), connector.Kind(f.Type)):
		return ref(f.Type)
	}
	scalars := map[string]string{
		benthos.TypeString: "text", benthos.TypeInt: "integer", benthos.TypeFloat: "number",
		benthos.TypeBool: "boolean",
	}
	if name, ok := scalars[f.Type]; ok {
		return ref(name)
	}
	return new(schema)
}
