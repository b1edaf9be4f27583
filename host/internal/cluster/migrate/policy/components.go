package policy

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
)

// described returns the options of the components that may move. Any other is refused, since only these have had
// their every way to a file, a variable or a program listed.
func described(connectors *connector.Registry, kind connector.Kind) map[string]benthos.Component {
	movable := map[string]benthos.Component{}
	for _, c := range benthos.Describe(connectors, kind) {
		if c.Capabilities.Migration == connector.Movable {
			movable[c.Name] = c
		}
	}
	return movable
}

func element(path []string, i int) []string { return pipeline.Below(path, strconv.Itoa(i)) }

// component checks a table that names a component, beside its label and processors.
func (a *audit) component(kind connector.Kind, path []string, table pipeline.Table) {
	if a.movable[kind] == nil {
		a.movable[kind] = described(a.Connectors, kind)
	}
	for name, value := range table {
		at := pipeline.Below(path, name)
		c, ok := a.movable[kind][name]
		beside := benthos.Companions(kind)
		switch i := slices.IndexFunc(beside, func(f benthos.Field) bool { return f.Name == name }); {
		case i >= 0:
			a.value(beside[i], at, value)
		case ok:
			a.value(c.Config, at, value)
			options, _ := value.(pipeline.Table)
			a.options(c.Capabilities, at, options)
		case a.Connectors.Capabilities(kind, name).Migration == connector.HostBound:
			a.refuse(at, "this input cannot move, since its position is in the other host's files; "+
				"stop the pipeline, and copy them with a savepoint")
		default:
			a.refuse(at, "a pipeline from another host may not use this %s; "+
				"run the pipeline here from its file, with a savepoint", kind)
		}
	}
}

// options checks those that a component declares to lead to its host's files or programs.
func (a *audit) options(c connector.Capabilities, path []string, options pipeline.Table) {
	for name, what := range c.HostOnly {
		if options[name] != nil {
			a.refuse(pipeline.Below(path, name), "a pipeline from another host may not %s", what)
		}
	}
	if c.Files != nil {
		for name, files := range c.Files(options) {
			for _, file := range files {
				a.file(pipeline.Below(path, name), file)
			}
		}
	}
	if c.UsesHostKey.Holds(options) {
		a.refuse(path, connector.HostKeyAdvice)
	}
	isUnix := strings.HasPrefix(strings.ToLower(textOf(options["network"])), "unix")
	for name, role := range c.Roles {
		switch at, text := pipeline.Below(path, name), textOf(options[name]); {
		case role == connector.Socket && isUnix && (text == "" || text[0] == '@'):
			a.refuse(at, "a pipeline from another host may use only a socket that is a file")
		case role == connector.File, role == connector.Socket && isUnix:
			a.file(at, text)
		case role == connector.DeviceURL && !hasHost(text):
			a.refuse(at, "a pipeline from another host may not open this host's devices; "+
				"run the pipeline here from its file, with a savepoint")
		case role == connector.Glob && text != "" && c.HostOnly[name] == "":
			a.refuse(at, "a pipeline from another host may not find files by a pattern; remove %s", name)
		case role == connector.Program && !slices.Contains(a.Commands, text):
			a.refuse(at, "this host does not let pipelines run %q; "+
				"start it with --allow-command if you trust them with that", text)
		}
	}
}

// value follows an option down as package benthos does, which refuses any that is not described.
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
	case slices.Contains(connector.Kinds(), connector.Kind(f.Type)):
		a.component(connector.Kind(f.Type), path, table)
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

func hasHost(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != ""
}
