// Package cases runs a pipeline's test cases through the real decoder, engine and
// actors, on a simulated clock and a store in memory. See docs/testing.md.
package cases

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// Suffix ends the name of a file of cases.
const Suffix = ".test.toml"

// defaultClock is so early that the engine takes it for unset, and holds no record's time against it.
var defaultClock = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// A File holds the cases of one pipeline.
type File struct {
	Path  string
	Cases []*Case

	doc        *pipeline.Document
	spec       *pipeline.Pipeline
	connectors *connector.Registry
}

// A Case starts with no state.
type Case struct {
	Name string
	Line int

	clock int64
	steps []*step
}

// A step does at most one thing, and then may look at what has come out.
type step struct {
	path []string

	feed *feed
	// advance moves the clock. With restart, the pipeline is down for that long.
	advance time.Duration
	restart bool
	// end lists the inputs that end.
	end []int

	// checks says that all that came since the last such step must be what this one expects.
	checks  bool
	expect  map[string][]item
	letters []item
}

// A feed is what a step gives an input: messages, text, a file, or readings of its simulator.
type feed struct {
	input    int
	messages [][]byte
	text     string
	file     string
	count    int64
	// format is what messages or text are written in.
	format record.Format
	// byName says that the input has no format of its own.
	byName bool

	source *record.Source
	meta   record.Meta
	// offset names the item of meta that counts the messages, if any.
	offset    string
	timestamp int64
}

// Paths returns the paths of a pipeline and of its cases, given either.
func Paths(file string) (pipelineFile, casesFile string) {
	if stem, ok := strings.CutSuffix(file, Suffix); ok {
		return stem + ".toml", file
	}
	return file, strings.TrimSuffix(file, filepath.Ext(file)) + Suffix
}

// Open reads a pipeline and its cases. Its error is pipeline.Problems.
func Open(connectors *connector.Registry, file string) (*File, error) {
	pipelineFile, casesFile := Paths(file)
	doc, err := pipeline.LoadDocument(casesFile)
	if errors.Is(err, fs.ErrNotExist) {
		doc = &pipeline.Document{File: casesFile}
	} else if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pipeline.Problems{{File: casesFile, Message: "cannot read the cases: " + onPath.Err.Error()}}
	} else if err != nil {
		return nil, err
	}

	r := &reader{File: &File{Path: casesFile, doc: doc, connectors: connectors}}
	top := r.table(nil, doc.Root, "env", "case")
	if problems := r.loadPipeline(pipelineFile, r.texts(top, "env")); len(problems) > 0 {
		return nil, append(r.problems, problems...)
	}
	for _, t := range r.tables(top, "case", caseKeys...) {
		r.readCase(t)
	}
	if len(r.Cases) == 0 && r.problems == nil {
		return nil, pipeline.Problems{{File: casesFile, Message: r.howToStart()}}
	}
	if r.problems != nil {
		return nil, r.problems
	}
	return r.File, nil
}

// loadPipeline sees only the cases' variables, so that they pass or fail alike everywhere.
// It needs none of those that say where to connect.
func (r *reader) loadPipeline(file string, env map[string]string) (problems pipeline.Problems) {
	spec, all := r.connectors.Parser(func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	}).Load(file)
	r.spec = spec
	for _, p := range all {
		if p.Unset {
			if r.isConnection(p.Path) {
				continue
			}
			p.Message += "; cases set variables with env = { NAME = \"value\" } in " + filepath.Base(r.Path)
		}
		problems = append(problems, p)
	}
	return problems
}

// isConnection reports whether a dotted key says only where or how to connect.
func (f *File) isConnection(key string) bool {
	below := func(path []string) bool { return strings.HasPrefix(key+".", strings.Join(path, ".")+".") }
	for _, in := range f.spec.Inputs {
		name, standIn := in.Component.Name, f.standIn(in)
		if below(in.Path(name)) && standIn.Generate == nil && !below(in.Path(name, standIn.Topics)) {
			return true
		}
	}
	for _, out := range f.spec.Outputs {
		if below(out.Path(out.Component.Name)) {
			return true
		}
	}
	return below([]string{"state", "dir"})
}

func (f *File) howToStart() string {
	var first string
	spec, in := f.spec, f.spec.Inputs[0]
	if len(spec.Inputs) > 1 {
		first = fmt.Sprintf("input = %q\n", in.Name)
	}
	if standIn := f.standIn(in); standIn.Generate != nil {
		first += "count = 100"
	} else {
		first += standIn.Example + "send = '''\n{\"field\": 1}\n'''"
	}
	return fmt.Sprintf("there are no cases. Put one like this in the file, and `brume test --update %s` fills in "+
		"what comes out:\n\n[[case]]\nname = \"what it shows\"\n%s", spec.File, first)
}
