package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
)

// known lists the components whose every way to a file, a variable or a command is checked here.
// Any other is refused, such as one that a later Benthos or an embedding program adds.
var known = map[benthos.Kind][]string{
	benthos.KindInput: strings.Fields(`batched broker channel generate http_client http_server kafka mqtt read_until
		sequence simulator socket socket_server subprocess websocket`),
	benthos.KindOutput: strings.Fields(`broker channel drop drop_on fallback file http_client http_server kafka mqtt
		reject reject_errored retry socket stdout subprocess switch websocket`),
	benthos.KindProcessor: strings.Fields(
		`archive benchmark bloblang bounds_check branch catch command compress decompress
		for_each grok group_by group_by_value http insert_part jmespath jq log mapping metric mutation noop parallel
		parse_log processors retry select_parts sleep split subprocess switch try unarchive while workflow`),
	benthos.KindScanner: strings.Fields(
		`chunker csv decompress json_array json_documents lines re_match skip_bom switch tar to_the_end`),
}

// rooted inputs read what is on their host alone.
var rooted = []string{"csv", "file", "stdin"}

// described has the options of the known components.
var described = sync.OnceValue(func() map[benthos.Kind]map[string]benthos.Field {
	all := map[benthos.Kind]map[string]benthos.Field{}
	for kind, names := range known {
		all[kind] = map[string]benthos.Field{}
		for _, c := range benthos.Components(kind) {
			if slices.Contains(names, c.Name) {
				all[kind][c.Name] = c.Config
			}
		}
	}
	return all
})

func element(path []string, i int) []string { return pipeline.Below(path, strconv.Itoa(i)) }

func (a *audit) top(kind benthos.Kind, path []string, c pipeline.Component) {
	value := c.Value
	if value == nil {
		value = c.Options
	}
	a.component(kind, path, pipeline.Table{c.Name: value})
}

// component checks a table that names a component, beside its label and processors.
func (a *audit) component(kind benthos.Kind, path []string, table pipeline.Table) {
	for name, value := range table {
		at := pipeline.Below(path, name)
		config, ok := described()[kind][name]
		beside := benthos.Companions(kind)
		switch i := slices.IndexFunc(beside, func(f benthos.Field) bool { return f.Name == name }); {
		case i >= 0:
			a.value(beside[i], at, value)
		case ok:
			a.value(config, at, value)
			options, _ := value.(pipeline.Table)
			a.options(name, at, options)
		case kind == benthos.KindInput && slices.Contains(rooted, name):
			a.refuse(at, "this input cannot move, since its position is in the other host's files; "+
				"stop the pipeline, and copy them with a savepoint")
		default:
			a.refuse(at, "a pipeline from another host may not use this %s; "+
				"run the pipeline here from its file, with a savepoint", kind)
		}
	}
}

// options checks those that only their component's name shows to be files or commands.
func (a *audit) options(component string, path []string, options pipeline.Table) {
	option := func(name string) ([]string, string) { return pipeline.Below(path, name), textOf(options[name]) }
	switch component {
	case "file":
		a.file(option("path"))
	case "command", "subprocess":
		if at, program := option("name"); !slices.Contains(a.Commands, program) {
			a.refuse(at, "this host does not let pipelines run %q; "+
				"start it with --allow-command if you trust them with that", program)
		}
	case "grok":
		if options["pattern_paths"] != nil {
			a.refuse(pipeline.Below(path, "pattern_paths"),
				"a pipeline from another host may not read patterns from files; use pattern_definitions")
		}
	}
	if _, network := option("network"); strings.HasPrefix(strings.ToLower(network), "unix") {
		if at, address := option("address"); address == "" || address[0] == '@' {
			a.refuse(at, "a pipeline from another host may use only a socket that is a file")
		} else {
			a.file(at, address)
		}
	}
}

// value follows an option down as package connect does. What it does not know, connect refuses.
func (a *audit) value(f benthos.Field, path []string, value any) {
	table, isTable := value.(pipeline.Table)
	switch item, many := f.Item(); {
	case many && f.Shape != benthos.ShapeMap:
		for i, v := range pipeline.AsList(value) {
			a.value(item, element(path, i), v)
		}
	case many:
		for key, v := range table {
			a.value(item, pipeline.Below(path, key), v)
		}
	case slices.Contains(benthos.Kinds(), benthos.Kind(f.Type)):
		a.component(benthos.Kind(f.Type), path, table)
	case isTable:
		for _, field := range f.Fields {
			if v := table[field.Name]; v != nil {
				a.value(field, pipeline.Below(path, field.Name), v)
			}
		}
	case f.Bloblang:
		a.mapping(path, textOf(value))
	case strings.HasSuffix(f.Name, "_file"):
		a.file(path, textOf(value))
	default:
		a.bloblang(path, benthos.CheckConfinedText(textOf(value)))
	}
}

func textOf(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

func (a *audit) mapping(path []string, text string) {
	if text != "" {
		a.bloblang(path, benthos.CheckConfinedMapping(text))
	}
}

func (a *audit) bloblang(path []string, err error) {
	if err != nil && a.spec.Unresolved(path) == nil {
		a.refuse(path, "%s; Bloblang from another host may not import, or call env, file, file_rel, "+
			"bloblang or json_schema, so write ${VAR} for a variable",
			strings.TrimRight(err.Error(), ": \n"))
	}
}
