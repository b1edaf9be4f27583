package e2e

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/brume-edge/brume/internal/rig"
)

func TestPasswordsAndFiltersArriveAsWritten(t *testing.T) {
	const password = `a\n\b$$c"d'e${HOME}#`
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{Users: map[string]string{"gateway": password}})
	s.write("p.toml", `# Set ${NOT_SET} to nothing.
[input.sensors]
mqtt = { urls = ["${MQTT}"], topics = ["sensors/#"], user = "gateway", password = "${PLANT_PASSWORD}" } # or ${NOT_SET}

[output.print]
from = ["sensors"]
stdout = {}
`)
	s.run(2, "run", "p.toml").says("p.toml:3:", "PLANT_PASSWORD", "not set").neverSaid("NOT_SET")

	s.setenv("PLANT_PASSWORD", password)
	p := m.start("sensors/#", "run", "p.toml")
	m.pub("sensors/a/b", []string{`{"n":1}`}, "-u", "gateway", "-P", password)
	p.streams(`{"n":1}`).stop().neverSaid(password)
}

func TestLargeIntegersStayExact(t *testing.T) {
	s := unrulySite(t)
	s.write("p.toml", fmt.Sprintf(unrulyPipeline, ""))
	orders, want := "", "{}"
	// Each number goes through the module into stored state, and out in the next run.
	for _, n := range []string{"9007199254740993", "-9223372036854775808", "18446744073709551615", "0"} {
		orders += `{"do":"swap","n":` + n + "}\n"
		s.write("orders.jsonl", orders)
		s.run(0, "run", "--state", "state", "p.toml").prints(want)
		want = `{"was":` + n + `}`
	}

	s.write("p.toml", watchTemp("r.csv", ""))
	s.write("r.csv",
		"machine,ts,temp\n9007199254740993,1700000000,9007199254740992\n9007199254740993,1700000001,9007199254740993\n")
	s.run(0, "run", "p.toml").
		prints(`{"key":"9007199254740993","time":"2023-11-14T22:13:21Z","changes":{"temp":9007199254740993}}`)
}

func TestNotANumberIsNull(t *testing.T) {
	s := unrulySite(t)
	s.write("p.toml", fmt.Sprintf(unrulyPipeline, ""))
	s.write("orders.jsonl", `{"do":"divide","n":2}{"do":"divide","n":0}{"do":"divide","n":-4}`)
	s.run(0, "run", "p.toml").prints(`{"inverse":0.5,"ratio":1}`,
		`{"inverse":null,"ratio":null}`, `{"inverse":-0.25,"ratio":1}`)
}

// watchTemp is a pipeline that prints each change of temp in a file.
func watchTemp(file, inputOptions string) string {
	return fmt.Sprintf(`
[input.readings]
file = { paths = [%q] }
key = "machine"
time = "ts"
%s

[actor.edges]
from = ["readings"]
use = "detect"
params = { fields = ["temp"] }

[output.print]
from = ["edges"]
stdout = {}
`, file, inputOptions)
}

const tempChange = `{"key":"Süd","time":"2023-11-14T22:13:22Z","changes":{"temp":22.5}}`

func TestUntidyFilesReadAsTheCleanOne(t *testing.T) {
	const (
		clean  = "machine,ts,temp\nSüd,1700000000,1\nSüd,1700000001,1\nSüd,1700000002,22.5\n"
		first  = `{"machine":"Süd","ts":1700000000,"temp":1}`
		second = `{"machine":"Süd","ts":1700000002,"temp":22.5}`
	)
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(clean, ",", "\t"))) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	for name, content := range map[string]string{
		"D5-clean.csv":      clean,
		"D5-windows.csv":    "\ufeff" + strings.TrimSpace(strings.ReplaceAll(clean, "\n", "\r\n\r\n")),
		"D5-utf16-tabs.csv": string(wide),
		"D5-german.csv": "Export of line 4\n\n Machine ;TS;Temp\nSüd;1700000000;1,0\nSüd;1700000001;NA\n" +
			"Süd;1700000002;22,5\n",
		"D6-row-numbers.csv": "\"machine\",\"ts\",\"temp\"\n\"1\",\"Süd\",1700000000,1\n" +
			"\"2\",\"Süd\",1700000002,22.5\n",
		"D7-array.json":  "[" + first + "," + second + "]",
		"D7-pretty.json": strings.NewReplacer("{", "{\n  ", ",", ",\n  ", "}", "\n}\n").Replace(first + second),
		"D8-tricky.jsonl": first + "\n" +
			`{"note":"}{\"temp\":5","motor":{"temp":9},"machine":"S\u00fcd","ts":1700000001,"temp":1e0}` + "\n" +
			strings.Replace(second, "temp", `t\u0065mp`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.write(name, content)
			s.write("p.toml", watchTemp(name, ""))
			s.run(0, "run", "p.toml").prints(tempChange)
		})
	}
}

func TestAmbiguousFilesSayWhy(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", watchTemp("r.csv", ""))
	s.write("r.csv", "machine;ts;temp\na;1700000000;1,234\na;1700000001;2,345\n")
	s.run(3, "run", "p.toml").prints().says("r.csv line 2", "1,234 could have a decimal mark or a thousands separator",
		"set decimal")
	s.write("r.csv", "machine,ts,temp\nx,a,1700000000,1\ny,a,1700000001,2\n")
	s.run(3, "run", "p.toml").prints().says("r.csv line 2", "4 cells", "2 set aside")
}

func TestAFieldThatNeverAppears(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", watchTemp("r.jsonl", ""))
	s.write("r.jsonl", asLines(series(`{"machine":"a","ts":1700000000,"tmep":%d}`, 1, 3)))
	s.run(0, "run", "p.toml").prints().says(`no record has had the field "temp"`,
		`did you mean "tmep"?`, "machine", "ts")

	s.write("r.jsonl", `{"device":"a","ts":1700000000,"temp":1}`)
	s.run(3, "run", "p.toml").says("names a field that the record lacks; it has device, ts, temp")
}

func TestHugeAndDeepRecordsAreRefused(t *testing.T) {
	s := newSite(t)
	with := func(extra string) string { return `{"machine":"Süd","ts":1700000001,"temp":1,"x":` + extra + "}\n" }
	s.write("r.jsonl",
		with("0")+with(`"`+strings.Repeat("x", 17<<20)+`"`)+with(strings.Repeat("[", 300)+strings.Repeat("]", 300))+
			`{"machine":"Süd","ts":1700000002,"temp":22.5}`)
	s.write("p.toml", watchTemp("r.jsonl", ""))
	p := s.run(3, "run", "p.toml").prints(tempChange).says("r.jsonl line 2", "max_size",
		"r.jsonl line 3", "max_depth", "2 set aside")
	if n := len(p.Stderr.String()); n > 8<<10 {
		t.Errorf("it logged %d bytes", n)
	}
	s.write("p.toml", watchTemp("r.jsonl", "max_size = '18MiB'\nmax_depth = 400"))
	s.run(0, "run", "p.toml").prints(tempChange).says("4 records in")
}
