package benthos

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// A document is a configuration as YAML, the only form that Benthos takes. Each
// value begins on a line of its own, so that a line leads back to an option.
type document struct {
	lines []string
	paths [][]string
}

func newDocument(path []string, config any) *document {
	d := new(document)
	d.write(path, "", config, "")
	return d
}

func (d *document) String() string { return strings.Join(d.lines, "\n") }

// path returns the path of the value on a line, counted from 1.
func (d *document) path(line int) []string { return d.paths[min(max(line, 1), len(d.paths))-1] }

func (d *document) write(path []string, before string, value any, after string) {
	line := func(text string) { d.lines, d.paths = append(d.lines, text), append(d.paths, path) }
	switch v := value.(type) {
	case map[string]any:
		line(before + "{")
		for _, key := range slices.Sorted(maps.Keys(v)) {
			d.write(pipeline.Below(path, key), " "+yamlText(key)+": ", v[key], ",")
		}
		line(" }" + after)
	case []any:
		line(before + "[")
		for i, item := range v {
			d.write(element(path, i), " ", item, ",")
		}
		line(" ]" + after)
	case string:
		line(before + yamlText(v) + after)
	case nil:
		line(before + "null" + after)
	default:
		line(before + fmt.Sprint(v) + after)
	}
}

// yamlText quotes text so that it arrives byte for byte. Benthos replaces ${...}
// in the YAML before parsing it, and so never sees an escaped dollar sign.
func yamlText(text string) string {
	if !utf8.ValidString(text) {
		return `!!binary "` + base64.StdEncoding.EncodeToString([]byte(text)) + `"`
	}
	return strings.ReplaceAll(strconv.QuoteToASCII(text), "$", `\x24`)
}

// element returns the path of a list's element.
func element(path []string, i int) []string { return pipeline.Below(path, strconv.Itoa(i)) }
