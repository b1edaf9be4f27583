package e2e

import (
	"bytes"
	"encoding/binary"
	"os"
	"strings"
	"testing"
)

const packedPipeline = `# password = "old-password"
[input.readings]
file = { paths = ["${READINGS}"] }
key = "machine"
time = "ts"

[actor.edges]
from = ["readings"]
wasm = "modules/detect.wasm"
params = { fields = ["${FIELD}"] }

[actor.again]
from = ["edges"]
use = "mine"
params = { fields = ["changes.valve"] }

[output.print]
from = ["again"]
stdout = {}
fields = ["key"]

[output.archive]
from = ["again"]
file = { path = "keys.avro" }
schema = "key.avsc"
fields = ["key"]
`

const packedReadings = `{"machine":"a","ts":1,"valve":0}
{"machine":"a","ts":2,"valve":1}
{"machine":"a","ts":3,"valve":0}
`

// exec runs any program to its end, and checks its exit status.
func (s *site) exec(status int, program string, args ...string) *process {
	s.t.Helper()
	return s.launch(s.command(program, args...)).exits(status)
}

func (s *site) copy(from, name string) {
	s.t.Helper()
	data, err := os.ReadFile(from)
	s.must(err)
	s.write(name, string(data))
}

func TestPack(t *testing.T) {
	desk := newSite(t)
	desk.write("line.toml", packedPipeline)
	desk.write("key.avsc", `{"type":"record","name":"r","fields":[{"name":"key","type":"string"}]}`)
	desk.copy(module(t, "plugins/detect"), "modules/detect.wasm")
	desk.copy(module(t, "plugins/detect"), "plugins/mine.wasm")
	desk.setenv("FIELD", "value-on-the-desk")
	packed := desk.path("out/line")
	desk.run(0, "pack", "line.toml", "-o", packed, "--plugins", "plugins").says("packed line.toml")
	for _, gone := range []string{"line.toml", "key.avsc", "modules", "plugins"} {
		desk.must(os.RemoveAll(desk.path(gone)))
	}
	whole := []byte(desk.read("out/line"))
	hostSize := int(binary.LittleEndian.Uint64(whole[len(whole)-48:]))

	gateway := func(t *testing.T) *site {
		s := newSite(t)
		s.write("in.jsonl", packedReadings)
		s.setenv("READINGS", "in.jsonl")
		s.setenv("FIELD", "valve")
		return s
	}

	t.Run("holds nothing of the desk", func(t *testing.T) {
		for _, text := range []string{"value-on-the-desk", "old-password", desk.dir} {
			if bytes.Contains(whole[hostSize:], []byte(text)) {
				t.Errorf("the packed file has %q", text)
			}
		}
	})

	t.Run("runs alone", func(t *testing.T) {
		s := gateway(t)
		if out := s.exec(0, packed, "--log-level", "warn").Stdout.String(); !strings.Contains(out, `{"key":"a"}`) {
			t.Errorf("printed %q", out)
		}
		entries, err := os.ReadDir(s.dir)
		if s.must(err); len(entries) != 2 || !strings.HasPrefix(s.read("keys.avro"), "Obj") {
			t.Errorf("the folder has %v, want only the input and keys.avro", entries)
		}
		s.exec(0, packed, "check").says("ok")
		s.run(0, "check", packed).says("ok")
		if out := s.exec(0, packed, "version").Stdout.String(); !strings.Contains(out, "actor.again.use") ||
			!strings.Contains(out, "module ABI") {
			t.Errorf("version printed %q", out)
		}
		s.exec(2, packed, "--build").says("--build has no use here")
		s.exec(2, packed, "pack", "x").says("one argument too many")
		newSite(t).exec(2, packed).says("line.toml:3: ", "READINGS is not set")
	})

	t.Run("names itself in remedies", func(t *testing.T) {
		s := gateway(t)
		s.write("in.jsonl", "{broken}\n"+packedReadings)
		s.exec(3, packed, "--state", "kept", "--final").says("`" + packed + " state dead --state kept` lists them")
		bare := newSite(t) // The pipeline's variables are not set here.
		for _, args := range [][]string{{"state"}, {"state", "dead"}} {
			if out := bare.exec(0, packed, append(args, "--state", s.path("kept"))...).
				Stdout.String(); !strings.Contains(out, "readings") {
				t.Errorf("%v printed %q", args, out)
			}
		}
	})

	t.Run("damaged", func(t *testing.T) {
		flipped := bytes.Clone(whole)
		flipped[hostSize+100] ^= 1
		for message, files := range map[string][][]byte{
			"is damaged":   {flipped},
			"is cut short": {whole[:len(whole)-1], whole[:hostSize]},
		} {
			for _, file := range files {
				s := gateway(t)
				s.must(os.WriteFile(s.path("line"), file, 0o755))
				s.exec(2, s.path("line")).says(message).prints()
				s.exec(2, s.path("line"), "version").says(message).prints()
				s.run(2, "pack", "x.toml", "-o", "x", "--host", "line").says(message)
			}
		}
	})

	t.Run("repacked", func(t *testing.T) {
		s := newSite(t)
		s.write("echo.toml", "[input.in]\nstdin = {}\n[output.out]\nfrom = [\"in\"]\nstdout = {}\n")
		s.run(0, "pack", "echo.toml", "-o", "echo", "--host", packed)
		if size := len(s.read("echo")); size > hostSize+1000 {
			t.Errorf("the old payload is still there: %d bytes after the host", size-hostSize)
		}
		s.stdin = `{"a":1}`
		s.exec(0, s.path("echo")).prints(`{"a":1}`)
	})
}

func TestPackRefuses(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", `[input.in]
mqtt = { urls = ["${BROKER}"], topics = ["t"], password = "hunter22" }
[actor.a]
from = ["in"]
wasm = "missing.wasm"
[output.out]
from = ["a"]
stdout = {}
`)
	p := s.run(2, "pack", "p.toml", "-o", "p").says("p.toml:2: input.in.mqtt.password: ",
		"${VAR}", "missing.wasm does not exist")
	if said := p.Stderr.String(); strings.Contains(said, "hunter22") || strings.Contains(said, "BROKER") {
		t.Errorf("said %s", said)
	}
	s.run(2, "pack", "p.toml").says("-o is missing")
	s.run(2, "pack", "p.toml", "-o", "p.toml").says("p.toml exists")
	s.run(2, "pack", "p.toml", "-o", "p", "--host", "/bin/sh").says("not a Brume binary")
	if s.read("p") != "" {
		t.Error("a file was written")
	}
}
