package policy

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/config/pack"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/host/internal/wiring"
)

const plain = `
[input.in]
generate = { mapping = "root = {}" }
[output.out]
from = ["in"]
drop = {}
`

func input(text string) string  { return "[input.x]\n" + text }
func actor(text string) string  { return "[actor.x]\nfrom = [\"in\"]\n" + text }
func output(text string) string { return "[output.x]\nfrom = [\"in\"]\n" + text }
func file(path string) string   { return output(`file = { path = "` + path + `" }`) }
func topic(text string) string {
	return output(`mqtt = { urls = ["tcp://127.0.0.1:1"], topic = '` + text + `' }`)
}

func TestWhatIsAllowed(t *testing.T) {
	top := t.TempDir()
	open := filepath.Join(top, "open")
	if err := errors.Join(os.MkdirAll(filepath.Join(open, "state"), 0o700),
		os.Mkdir(filepath.Join(top, "opened"), 0o700),
		os.Symlink(top, filepath.Join(open, "up")), os.Symlink(filepath.Join(top, "none"),
			filepath.Join(open, "loose")),
		os.Symlink("state", filepath.Join(open, "inner"))); err != nil {
		t.Fatal(err)
	}
	connectors := wiring.Connectors()
	policy := &Policy{
		Connectors: connectors,
		Dirs:       []string{open}, Private: []string{filepath.Join(open, "state")},
		Variables: []string{"OPEN", "OUTSIDE"},
		Commands:  []string{"cat"},
	}
	const bloblang, dir, command = "may not import", "--allow-dir", "--allow-command"
	for text, want := range map[string]string{
		file("new/${OPEN}.jsonl"):     "",
		file(open + "/a"):             "",
		file("up/open/a"):             "",
		file(top + "/opened/a"):       dir,
		file("${OUTSIDE}"):            dir,
		file("up/a"):                  dir,
		file("loose"):                 dir,
		file("../a"):                  `".."`,
		file(open + "/up/../a"):       `".."`,
		file("state/api.token"):       "own state",
		file("inner/api.token"):       "own state",
		file("new/{date}/{key}.csv"):  "",
		file("up/{key}/a"):            dir,
		file("{key}/api.token"):       "own state",
		file("st{key}/api.token"):     "own state",
		file("new/{key}/../../a"):     `".."`,
		file("${CLOSED:-a}"):          "--allow-var CLOSED",
		file("${OPEN:-${CLOSED}}"):    "--allow-var CLOSED",
		"[state]\ndir = \"/a\"":       "",
		"[state]\nstore = \"memory\"": "is local",

		output(`fallback = [{ drop = {} }, { retry = { output = { file = { path = "up/a" } } } }]`):    dir,
		output(`switch = { cases = { check = 'env("A") == ""', output = { drop = {} } } }`):            bloblang,
		output(`broker = { outputs = [{ drop = {}, processors = [{ command = { name = "sh" } }] }] }`): command,
		output(`http_client = { headers = { A = '${! file("a") }' } }`):                                bloblang,
		output(`http_client = { tls = { client_certs = [{ key_file = "up/a" }] } }`):                   dir,

		output(`socket = { network = "unix", address = "up/a" }`):           dir,
		output(`socket = { network = "unix", address = "@a" }`):             "socket that is a file",
		output(`postgres = { url = "postgres://db/a?sslrootcert=ca.pem" }`): "",
		output(`postgres = { url = "postgres://db/a?sslkey=up/a" }`):        dir,
		output(`postgres = { url = "postgres:///a?host=/run/postgresql" }`): dir,
		output(`subprocess = { name = "cat" }`):                             "",
		output(`subprocess = { name = "./cat" }`):                           command,
		topic(`a/{key}/${! this.a.uppercase() }`):                           "",
		topic(`a/${! this.a }/${! env("OPEN") }`):                           bloblang,
		topic(`${{! ${! env("A") } }}`):                                     bloblang,

		input(`file = { paths = ["a"] }`):                                                "cannot move",
		input(`sequence = { inputs = [{ csv = { paths = ["a"] } }] }`):                   "cannot move",
		input(`opcua = { url = "opc.tcp://127.0.0.1" }`):                                 "set cert_file",
		input(`opcua = { url = "opc.tcp://127.0.0.1", cert_file = "up/a" }`):             dir,
		input(`mqtt = { urls = ["tcp://127.0.0.1:1"], tls.root_cas_file = "up/a" }`):     dir,
		input("kafka = {}\nformat = \"avro\"\nschema = \"up/a\""):                        dir,
		input("kafka = {}\nschema_registry = { url = \"a\", root_cas_file = \"up/a\" }"): dir,

		actor(`mapping = 'root = this.file.env.or(now())'`):                  "",
		actor(`mapping = 'root = file_rel(this.a)'`):                         bloblang,
		actor(`mapping = 'import "a"'`):                                      bloblang,
		actor(`mapping = 'from "a"'`):                                        bloblang,
		actor(`mapping = 'root = this.bloblang(this.a)'`):                    bloblang,
		actor(`mapping = 'root = this.json_schema("{}")'`):                   bloblang,
		actor(`processors = [{ try = [{ mutation = 'root = env("A")' }] }]`): bloblang,

		actor(`processors = [{ workflow.branches.a.processors = [{ command.name = '${! this }' }] }]`): command,

		actor(`processors = [{ json_schema = { schema = "{}" } }]`):  "may not use this processor",
		actor(`processors = [{ resource = "a" }]`):                   "may not use this processor",
		actor(`processors = [{ grok = { pattern_paths = ["a"] } }]`): "pattern_definitions",
	} {
		spec, problems := policy.Read(&pack.Pack{Name: "p.toml", Text: []byte(plain + text)},
			func(name string) (string, bool) {
				if name == "CLOSED" {
					t.Errorf("%s: the variable was read", text)
				}
				return map[string]string{"OPEN": "open", "OUTSIDE": top + "/a"}[name], true
			})
		if got := problems.Error(); (spec == nil) != (want != "") || !strings.Contains(got, want) ||
			spec != nil && spec.State.Dir != "" {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
	for _, name := range []string{"", "/", "..", "a/.."} {
		if spec, _ := policy.Read(&pack.Pack{Name: name, Text: []byte("name = \"p\"" + plain)},
			os.LookupEnv); spec != nil {
			t.Errorf("in a file named %q, relative paths start at %s", name, spec.Dir)
		}
	}
	if spec, _ := (&Policy{Connectors: connectors}).Read(&pack.Pack{Name: "p.toml", Text: []byte(plain + file("a"))},
		os.LookupEnv); spec != nil {
		t.Error("the zero policy allows a file")
	}
}

// An option that a later Benthos adds to a known component must be looked at before it is let through.
func TestNoOptionOfAKnownComponentIsOverlooked(t *testing.T) {
	suspect := regexp.MustCompile(`file|path|dir|command|exec|plugin`)
	// Those that are checked by name, and those that name no file.
	settled := strings.Fields(
		`file.path grok.pattern_paths archive.path http_server.path http_server.ws_path http_server.stream_path
		sequence.id_path workflow.meta_path http.follow_redirects http_client.follow_redirects`)
	var look func(component string, f benthos.Field)
	look = func(component string, f benthos.Field) {
		_, many := f.Item()
		if suspect.MatchString(f.Name) && (many || !strings.HasSuffix(f.Name, "_file")) &&
			!slices.Contains(settled, component+"."+f.Name) {
			t.Errorf("%s.%s may name a file", component, f.Name)
		}
		for _, below := range f.Fields {
			look(component, below)
		}
	}
	connectors := wiring.Connectors()
	for _, kind := range connector.Kinds() {
		movable := described(connectors, kind)
		for _, name := range connectors.Names(kind) {
			if connectors.Capabilities(kind, name).Migration != connector.Movable {
				continue
			}
			c, ok := movable[name]
			if look(name, c.Config); !ok || c.Config.Type == "" {
				t.Errorf("the %s %s is not described", kind, name)
			}
		}
	}
}
