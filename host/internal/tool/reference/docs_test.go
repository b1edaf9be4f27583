package reference

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/internal/must"
)

var update = flag.Bool("update", false, "rewrite the generated parts of the docs")

const docs = "../../../../docs"

// A page marks each generated part with a pair of comments.
var generated = regexp.MustCompile(`(?s)(<!-- generated: ([a-z ]+) -->\n).*?(<!-- end -->)`)

func TestDocsAreCurrent(t *testing.T) {
	parts := map[string]string{
		"top":              markdown(optionRows("", pipeline.TopOptions())),
		"input":            markdown(optionRows("", pipeline.InputOptions())),
		"actor":            markdown(optionRows("", pipeline.ActorOptions())),
		"output":           markdown(optionRows("", pipeline.OutputOptions())),
		"state":            markdown(optionRows("", pipeline.StateOptions())),
		"own inputs":       sections("Input", Inputs()),
		"own outputs":      sections("Output", Outputs()),
		"stock components": stockTable(),
	}
	for _, page := range []string{"pipeline.md", "components.md", "benthos.md"} {
		text, err := os.ReadFile(filepath.Join(docs, page))
		must.OK(t, err)
		compare(t, page, generated.ReplaceAllStringFunc(string(text), func(old string) string {
			match := generated.FindStringSubmatch(old)
			defer delete(parts, match[2])
			return match[1] + parts[match[2]] + match[3]
		}))
	}
	for name := range parts {
		t.Errorf("no page has a place for %q", name)
	}
	compare(t, "pipeline.schema.json", string(Schema()))
}

func compare(t *testing.T, page, want string) {
	path := filepath.Join(docs, page)
	if got, _ := os.ReadFile(path); string(got) == want {
		return
	}
	if !*update {
		t.Errorf("docs/%s is stale; run: go test ./host/internal/tool/reference -update", page)
	} else if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
		t.Error(err)
	}
}

func markdown(options []Option) string {
	if len(options) == 0 {
		return "It has no options.\n"
	}
	text := "| Option | Type | Default | Meaning |\n| --- | --- | --- | --- |\n"
	for _, o := range options {
		fallback := ""
		if o.Required {
			fallback = "required"
		} else if o.Default != "" {
			fallback = "`" + o.Default + "`"
		}
		cell := strings.NewReplacer("|", `\|`).Replace
		text += fmt.Sprintf("| `%s` | %s | %s | %s |\n", o.Name, cell(o.Type), cell(fallback), cell(o.Help))
	}
	return text
}

func sections(kind string, components []Component) string {
	text := "\n"
	for _, c := range components {
		if c.Own {
			text += fmt.Sprintf("## %s `%s`\n\n%s\n\n%s\n", kind, c.Name, c.Summary, markdown(c.Options))
		}
	}
	return text
}

func stockTable() string {
	text := "| Kind | Components |\n| --- | --- |\n"
	for _, kind := range benthos.Kinds() {
		var names []string
		for _, c := range benthos.Components(kind) {
			if !c.Own {
				names = append(names, "`"+c.Name+"`")
			}
		}
		text += fmt.Sprintf("| %s | %s |\n", kind, strings.Join(names, ", "))
	}
	return text
}
