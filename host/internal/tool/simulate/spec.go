package simulate

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// The names of the pipeline that the flags make, and of its nodes.
const name, inputName, outputName = "simulate", "data", "to"

// A table is a TOML table on its way to the pipeline parser, which checks it.
type table = map[string]any

func problemf(format string, args ...any) pipeline.Problems {
	return pipeline.Problems{{File: name, Message: fmt.Sprintf(format, args...)}}
}

// asFlags takes out of problems the lines and node names of a file that the user never wrote.
func asFlags(problems pipeline.Problems) pipeline.Problems {
	for i := range problems {
		if p := &problems[i]; p.File == name {
			p.Line, p.Path = 0, strings.NewReplacer("input."+inputName, "input", "output."+outputName,
				"output").Replace(p.Path)
		}
	}
	return problems
}

func (o Options) spec(parser pipeline.Parser) (*pipeline.Pipeline, pipeline.Problems) {
	in, inErr := o.input()
	out, outErr := o.output()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, problemf("%v", err)
	}
	text, err := toml.Marshal(table{"input": table{inputName: in}, "output": table{outputName: out}})
	if err != nil {
		return nil, problemf("%v", err)
	}
	return parser.Parse(name, text)
}

func (o Options) input() (table, error) {
	in := table{}
	switch o.File {
	case "":
		in["simulator"] = table{
			"machines": o.Machines, "seed": o.Seed, "start": o.Start, "interval": o.interval().String(), "speed": 0,
		}
	case "-":
		in["stdin"] = table{}
	default:
		path, err := filepath.Abs(o.File)
		if err != nil {
			return nil, err
		}
		from, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(o.File, "*?[") {
			return nil, fmt.Errorf("%s does not exist", o.File)
		}
		if to, err := os.Stat(strings.TrimPrefix(o.To, "file://")); err == nil && os.SameFile(from, to) {
			return nil, fmt.Errorf("--to is %s itself; name another file", o.File)
		}
		in["file"] = table{"paths": []string{strings.ReplaceAll(path, "${", "$${")}}
	}
	if len(o.Key) > 0 {
		in["key"] = o.Key
	}
	setText(in, map[string]string{
		"format": o.InputFormat, "each": o.Each, "time": o.Time, "time_format": o.TimeFormat, "time_zone": o.TimeZone,
	})
	return in, setTOML(in, "--set-input", o.SetInput)
}

func (o Options) output() (table, error) {
	out, err := target(o.To)
	if err != nil {
		return nil, err
	}
	setText(out, map[string]string{"format": o.Format, "schema": o.Schema})
	if o.SchemaRegistry != "" {
		out["schema_registry"] = table{"url": o.SchemaRegistry}
	}
	out["delivery"] = "best_effort" // It plays a device, which may well send to a bare socket.
	err = setTOML(out, "--set", o.Set)
	hasComponent := slices.ContainsFunc(slices.Collect(maps.Keys(out)), func(key string) bool {
		_, isTable := out[key].(table)
		return isTable && key != "schema_registry" || key == "fallback"
	})
	if !hasComponent {
		out["stdout"] = table{}
	}
	out["from"] = inputName
	return out, err
}

var hostAndPort = regexp.MustCompile(`^[^/]*[a-zA-Z\d\]]:\d{4,5}(/|$)`)

// target returns the component that --to names. Its errors never quote it, as it may hold a password.
func target(to string) (table, error) {
	scheme, rest, isURL := strings.Cut(to, "://")
	// A topic is not a URL's path: it may have braces, ? and %.
	host, topic, _ := strings.Cut(rest, "/")
	switch {
	case to == "":
		return table{}, nil
	case to == "-":
		return table{"stdout": table{}}, nil
	case !isURL && hostAndPort.MatchString(to):
		return nil, errors.New(
			"--to looks like a broker but has no scheme; start it with mqtt:// or kafka://, or with ./ for a file")
	case !isURL:
		return table{"file": table{"path": to}}, nil
	case scheme == "file":
		return table{"file": table{"path": rest}}, nil
	case scheme == "http" || scheme == "https":
		return table{"http_client": table{"url": to}}, nil
	case !slices.Contains([]string{"mqtt", "mqtts", "tcp", "ssl", "kafka"}, scheme):
		return nil, errors.New("--to takes a path, or a URL that starts with mqtt, mqtts, kafka, http or https; " +
			"for other outputs use --set")
	case host == "" || topic == "":
		return nil, fmt.Errorf("--to needs a host and a topic, as in %s://localhost/readings", scheme)
	case scheme != "kafka":
		return table{"mqtt": table{"urls": []string{scheme + "://" + host}, "topic": topic}}, nil
	case strings.Contains(host, "@"):
		return nil, errors.New("a kafka URL takes no password; give kafka.sasl with --set")
	}
	return table{"kafka": table{"seed_brokers": strings.Split(host, ","), "topic": topic}}, nil
}

func setText(into table, options map[string]string) {
	for option, value := range options {
		if value != "" {
			into[option] = value
		}
	}
}

func setTOML(into table, flag string, snippets []string) error {
	for i, snippet := range snippets {
		var options table
		// The parser's message may quote a password.
		if _, err := toml.Decode(snippet, &options); err != nil {
			return fmt.Errorf(`%s number %d is not TOML; text needs its quotes, as in %[1]s 'delimiter = ";"'`,
				flag, i+1)
		}
		merge(into, options)
	}
	return nil
}

func merge(into, from table) {
	for key, value := range from {
		old, wasTable := into[key].(table)
		if more, isTable := value.(table); wasTable && isTable {
			merge(old, more)
		} else {
			into[key] = value
		}
	}
}

// borrowOutput returns the pipeline that PIPELINE:NAME names, with that output alone. The rest need not be right.
func borrowOutput(place string, parser pipeline.Parser) (*pipeline.Pipeline, pipeline.Problems) {
	colon := strings.LastIndexByte(place, ':')
	if colon < 0 {
		return nil, problemf("--output is %q; write PIPELINE:NAME, such as press.toml:cloud", place)
	}
	output := place[colon+1:]
	spec, problems := parser.Load(place[:colon])
	if spec == nil {
		return nil, problems
	}
	problems = slices.DeleteFunc(problems, func(p pipeline.Problem) bool {
		return !strings.HasPrefix(p.Path+".", "output."+output+".")
	})
	if len(problems) > 0 {
		return nil, problems
	}
	var names []string
	for _, out := range spec.Outputs {
		if names = append(names, out.Name); out.Name == output {
			spec.Outputs = []*pipeline.Output{out}
			return spec, nil
		}
	}
	return nil, pipeline.Problems{spec.Problem(nil, "there is no output %q%s", output, suggest.Hint(output, names))}
}
