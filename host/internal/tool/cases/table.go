package cases

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// A reader fills in a File and collects what is wrong with it.
type reader struct {
	*File
	problems pipeline.Problems
}

// A table is a TOML table with its place in the file.
type table struct {
	path   []string
	values map[string]any
}

func (t table) has(key string) bool    { return t.values[key] != nil }
func (t table) at(key string) []string { return pipeline.Below(t.path, key) }

// problem names the last key of path, since a line says more than the numbers of a case and a step.
func (f *File) problem(path []string, format string, args ...any) pipeline.Problem {
	p := pipeline.Problem{File: f.Path, Line: f.doc.Line(path), Message: fmt.Sprintf(format, args...)}
	for _, key := range path {
		if _, err := strconv.Atoi(key); err != nil {
			p.Path = key
		}
	}
	return p
}

func (r *reader) fail(path []string, format string, args ...any) {
	r.problems = append(r.problems, r.problem(path, format, args...))
}

// table reads a table that may be absent. With no known keys, any is allowed.
func (r *reader) table(path []string, value any, known ...string) table {
	values, ok := value.(map[string]any)
	if !ok && value != nil {
		r.fail(path, "expected a table, not %s", describe(value))
	}
	t := table{path, values}
	for key := range values {
		if known != nil && !slices.Contains(known, key) {
			r.fail(t.at(key), "unknown key%s", suggest.Hint(key, known))
		}
	}
	return t
}

func (r *reader) tables(t table, key string, known ...string) (tables []table) {
	if _, single := t.values[key].(map[string]any); single {
		r.fail(t.at(key), "expected a list of tables; write its header with double brackets")
		return nil
	}
	for path, value := range elements(t.at(key), t.values[key]) {
		tables = append(tables, r.table(path, value, known...))
	}
	return tables
}

// elements yields a list's values with their paths. Any other value stands for a list of one.
func elements(path []string, value any) func(func([]string, any) bool) {
	return func(yield func([]string, any) bool) {
		list, ok := plain(value).([]any)
		if !ok && value != nil {
			yield(path, value)
		}
		for i, v := range list {
			if !yield(pipeline.Below(path, strconv.Itoa(i)), v) {
				return
			}
		}
	}
}

// plain gives the TOML parser's two kinds of list one type.
func plain(value any) any {
	if _, ok := value.([]map[string]any); ok {
		return pipeline.AsList(value)
	}
	return value
}

func describe(value any) string { return pipeline.Describe(simple(value)) }

// simple returns a value as package pipeline has them.
func simple(value any) any {
	if t, ok := value.(map[string]any); ok {
		return pipeline.Table(t)
	}
	return plain(value)
}

// get returns the zero value for a key that is absent or wrong.
func get[T any](r *reader, t table, key string, as func(any) (T, error)) (result T) {
	if !t.has(key) {
		return result
	}
	result, err := as(simple(t.values[key]))
	if err != nil {
		r.fail(t.at(key), "%v", err)
	}
	return result
}

// texts reads a table of names and values.
func (r *reader) texts(parent table, key string) map[string]string {
	t, texts := r.table(parent.at(key), parent.values[key]), map[string]string{}
	for name := range t.values {
		texts[name] = get(r, t, name, asScalar)
	}
	return texts
}

func asScalar(value any) (string, error) {
	switch v := value.(type) {
	case int64, float64, bool:
		return fmt.Sprint(v), nil
	case time.Time:
		return timeText(v), nil
	}
	return pipeline.AsText(value)
}

// timeText leaves out the zone where the file does: the parser gives those times this machine's.
func timeText(t time.Time) string {
	switch t.Location().String() {
	case "datetime-local":
		return t.Format("2006-01-02T15:04:05.999999999")
	case "date-local":
		return t.Format(time.DateOnly)
	case "time-local":
		return t.Format("15:04:05.999999999")
	}
	return t.Format(time.RFC3339Nano)
}

func asTime(value any) (int64, error) {
	text, _ := asScalar(value)
	t, err := record.ParseTime([]byte(text))
	if err != nil || t <= 0 {
		return 0, fmt.Errorf("expected a time after 1970, such as 2025-05-01T08:00:00Z, not %s",
			pipeline.Describe(value))
	}
	return t, nil
}

func asDuration(value any) (time.Duration, error) {
	text, _ := value.(string)
	d, err := record.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fmt.Errorf(`expected a length of time such as "90s", not %s`, pipeline.Describe(value))
	}
	return d, nil
}
