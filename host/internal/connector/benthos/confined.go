package benthos

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/bloblang"
)

// maxExpressions bounds the work of CheckConfinedText, which reads a text once for each.
const maxExpressions = 64

var confinedFunctions = strings.Fields(`
	batch_index batch_size bytes content count counter deleted error error_source_label error_source_name
	error_source_path errored hostname json ksuid meta metadata nanoid nothing now pi random_int range root_meta throw
	timestamp_unix timestamp_unix_micro timestamp_unix_milli timestamp_unix_nano tracing_id tracing_span uuid_v4
	uuid_v7 var`)

// confined is Bloblang with no way to a file or a variable. It parses, and runs nothing.
var confined = sync.OnceValue(func() *bloblang.Environment {
	all := bloblang.GlobalEnvironment()
	var functions []string
	all.WalkFunctions(func(name string, _ *bloblang.FunctionView) {
		if !slices.Contains(confinedFunctions, name) {
			functions = append(functions, name)
		}
	})
	// The first runs a mapping that is made later, and the second follows a schema's references to files.
	methods := []string{"bloblang", "json_schema"}
	all.WalkMethods(func(name string, view *bloblang.MethodView) {
		if text, err := view.FormatJSON(); err != nil || strings.Contains(string(text), `"impure":true`) {
			methods = append(methods, name)
		}
	})
	return all.WithoutFunctions(functions...).WithoutMethods(methods...).WithDisabledImports().Deactivated()
})

// CheckConfinedMapping fails for a mapping that could read a file or a variable, or that does not parse.
func CheckConfinedMapping(text string) error {
	_, err := confined().Parse(text)
	return err
}

// CheckConfinedText does the same for each ${! ... } in a text. It heeds no
// escape, since Benthos and Brume's own templates have different ones.
func CheckConfinedText(text string) error {
	if strings.Count(text, "${!") > maxExpressions {
		return fmt.Errorf("it has more than %d expressions", maxExpressions)
	}
	for {
		at := strings.Index(text, "${!")
		if at < 0 {
			return nil
		}
		if err := confined().CheckInterpolatedString(text[at:]); err != nil {
			return err
		}
		text = text[at+1:]
	}
}
