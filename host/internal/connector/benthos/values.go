package benthos

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/bloblang"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// value checks an option's value and converts it. It is false if the value is of no use.
func (c *checker) value(f Field, path []string, value any) (any, bool) {
	item, many := f.Item()
	table, isTable := value.(pipeline.Table)
	switch {
	case many && f.Shape != ShapeMap:
		list := pipeline.AsList(value)
		items := make([]any, len(list))
		for i := range list {
			at := element(path, i)
			if _, written := value.([]any); !written {
				at = path
			}
			items[i], _ = c.value(item, at, list[i])
		}
		return items, !slices.ContainsFunc(items, func(item any) bool { return item == nil })
	case f.Type == TypeString, f.Type == TypeInt, f.Type == TypeFloat, f.Type == TypeBool:
		if !many {
			return c.scalar(f, path, value)
		}
	case !many && f.Type != TypeObject && !slices.Contains(connector.Kinds(), connector.Kind(f.Type)):
		return plain(value), true
	}
	switch {
	case !isTable:
		c.fail(path, "expected a table, not %s", pipeline.Describe(value))
		return nil, false
	case many:
		entries := map[string]any{}
		for key := range table {
			if entry, ok := c.value(item, pipeline.Below(path, key), table[key]); ok {
				entries[key] = entry
			}
		}
		return entries, true
	case f.Type == TypeObject:
		return c.object(f.Fields, path, table), true
	}
	if config := c.component(connector.Kind(f.Type), path, table); config != nil {
		return config, true
	}
	return nil, false
}

func (c *checker) object(fields []Field, path []string, table pipeline.Table) map[string]any {
	var known []string
	for _, f := range fields {
		if !f.Deprecated {
			known = append(known, f.Name)
		}
	}
	options, meant := map[string]any{}, map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		at := pipeline.Below(path, key)
		i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == key })
		if i < 0 {
			c.fail(at, "unknown option%s", unknownHint(key, known))
			meant[suggest.Nearest(key, known)] = true
		} else if value, ok := c.value(fields[i], at, table[key]); ok {
			options[key] = value
		}
	}
	for _, f := range fields {
		if table[f.Name] == nil && f.Required() && !meant[f.Name] {
			summary, _, _ := strings.Cut(strings.Join(strings.Fields(f.Help), " "), ". ")
			c.fail(path, "%s is missing. %s", f.Name, summary)
		}
	}
	return options
}

// unknownHint also knows a node's option that has strayed into its component.
func unknownHint(key string, known []string) string {
	isKey := func(o pipeline.Option) bool { return o.Name == key }
	if suggest.Nearest(key, known) == "" &&
		slices.ContainsFunc(append(pipeline.InputOptions(), pipeline.OutputOptions()...), isKey) {
		return "; " + key + " belongs to the input or output, so write it beside the component, not inside it"
	}
	return suggest.Hint(key, known)
}

func (c *checker) scalar(f Field, path []string, value any) (any, bool) {
	if unresolved := c.pipeline.Unresolved(path); unresolved != nil {
		c.report(path, unresolved...)
		return nil, false
	}
	if allowed := f.Allowed(); allowed != nil {
		c.choices[strings.Join(path, "\x00")] = allowed
	}
	var err error
	switch f.Type {
	case TypeBool:
		value, err = pipeline.AsBool(value)
	case TypeFloat:
		value, err = pipeline.AsFloat(value)
	case TypeInt:
		var n int64
		if n, err = pipeline.AsInt(value); n > math.MaxInt || n < math.MinInt {
			err = fmt.Errorf("%d is too large for a 32-bit machine", n)
		}
		value = n
	default:
		value, err = c.text(f, path, value)
	}
	if err != nil {
		c.fail(path, "%v", err)
		return nil, false
	}
	return value, true
}

func (c *checker) text(f Field, path []string, value any) (string, error) {
	switch value.(type) {
	case int64, bool: // not a float, whose digits may not survive
		value = fmt.Sprint(value)
	}
	text, err := pipeline.AsText(value)
	switch {
	case err != nil || text == "":
	case f.Bloblang:
		c.mapping(path, text)
	case f.Interpolated:
		err = c.bloblang().Deactivated().CheckInterpolatedString(text)
	case f.IsDuration():
		text, err = goDuration(text)
	case strings.HasSuffix(f.Name, "_file"):
		// Some stock components open these without asking Benthos's file system.
		text = c.env.Path(text)
	}
	return text, err
}

// goDuration lets a component's durations be written as Brume's are, days included.
func goDuration(text string) (string, error) {
	if _, err := time.ParseDuration(text); err == nil {
		return text, nil
	}
	d, err := record.ParseDuration(text)
	return d.String(), err
}

// mapping parses a Bloblang mapping, or reports it and returns nil.
func (c *checker) mapping(path []string, text string) *bloblang.Executor {
	if unresolved := c.pipeline.Unresolved(path); unresolved != nil {
		c.report(path, unresolved...)
		return nil
	}
	executor, err := c.bloblang().Parse(text)
	if err == nil {
		return executor
	}
	problem := c.pipeline.Problem(path, "%s", strings.TrimRight(err.Error(), ": \n"))
	if syntax, ok := errors.AsType[*bloblang.ParseError](err); ok {
		problem.Line = c.pipeline.TextLine(path, syntax.Line)
		problem.Message = fmt.Sprintf("%s (at %d:%d in the mapping)", problem.Message, syntax.Line, syntax.Column)
	}
	c.report(path, problem)
	return nil
}

// plain converts a value whose type the component leaves open.
func plain(value any) any {
	switch v := value.(type) {
	case pipeline.Table:
		entries := make(map[string]any, len(v))
		for key, entry := range v {
			entries[key] = plain(entry)
		}
		return entries
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = plain(item)
		}
		return items
	case time.Time:
		return v.Format(time.RFC3339Nano)
	}
	return value
}
