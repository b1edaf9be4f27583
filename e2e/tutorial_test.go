package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// newDesk returns a site with brume on the PATH, and no way to download.
func newDesk(t *testing.T) *site {
	s := newSite(t)
	s.setenv("PATH", filepath.Dir(brume)+string(os.PathListSeparator)+os.Getenv("PATH"))
	s.setenv("GOPROXY", "off")
	s.setenv("CARGO_NET_OFFLINE", "true")
	return s
}

// eachLanguage runs a test at a desk for each compiled language.
func eachLanguage(t *testing.T, test func(s *site, lang string)) {
	for lang, compiler := range map[string]string{"go": "go", "rust": "cargo", "c": "clang"} {
		t.Run(lang, func(t *testing.T) {
			switch rig.Need(t, compiler); lang {
			case "rust":
				rig.NeedRust(t)
			case "c":
				rig.Need(t, "wasm-ld")
			}
			test(newDesk(t), lang)
		})
	}
}

var saveAs = regexp.MustCompile("Save this as `([^`]+)`:\\s*$")

func TestTutorial(t *testing.T) {
	atDesk, rest, _ := strings.Cut(string(must.Read(t, filepath.Join(root, "docs", "tutorial.md"))), "## 6. ")
	onGateway, compiling, _ := strings.Cut(rest, "## 7. ")
	t.Run("js", func(t *testing.T) {
		s := newDesk(t)
		// Packing for another processor has tests of its own.
		s.must(os.Symlink(brume, s.path("brume-arm64")))
		s.followTutorial(atDesk, "js")
		runOnTheGateway(s, blocks(onGateway))
	})
	eachLanguage(t, func(s *site, lang string) {
		if s.followTutorial(compiling, lang); lang == "go" {
			s.exec(0, "go", "test", ".")
		}
		s.run(0, "pack", "overheat.toml", "-o", "packed")
	})
}

// followTutorial saves the files of some steps, runs their commands for one language, and checks what they print.
func (s *site) followTutorial(steps, lang string) {
	var last *process
	for _, b := range blocks(steps) {
		switch {
		case b.lang == "":
			for _, line := range lines(b.text) {
				if !slices.Contains(lines(last.Stdout.String()), line) {
					last.fatalf("the tutorial shows %q, but the output is\n%s", line, last.Stdout.String())
				}
			}
		case b.lang != "sh":
			s.write(saveAs.FindStringSubmatch(b.before)[1], b.text)
		case !strings.Contains(b.text, "--lang") || strings.Contains(b.text, "--lang "+lang+"\n"):
			last = s.exec(0, "sh", "-ec", b.text+"pwd")
			printed := lines(last.Stdout.String())
			s.dir = printed[len(printed)-1]
		}
	}
}

// runOnTheGateway follows the step on the gateway, with the packed file alone in a folder and the broker on another
// port.
func runOnTheGateway(desk *site, steps []block) {
	s := newSite(desk.t)
	s.must(os.Rename(desk.path("overheat"), s.path("overheat")))
	s.must(os.RemoveAll(desk.dir))
	rig.Need(s.t, "mosquitto_pub")
	broker := s.mosquitto(rig.MosquittoOptions{})
	start := func() *process {
		line := strings.NewReplacer("tcp://localhost:1883", broker.URL(), "./", "exec ./").Replace(steps[0].text)
		return s.launch(s.command("sh", "-c", line))
	}
	publish := strings.Replace(steps[1].text, "mosquitto_pub", "mosquitto_pub -h 127.0.0.1 -p "+broker.Port(), 1)

	p := broker.subscribed("plant/+/sensors", start)
	s.exec(0, "sh", "-c", publish)
	p.streams(lines(steps[2].text)...).stop()

	p = start()
	s.exec(0, "sh", "-c", publish)
	broker.pub("plant/press-8/sensors", []string{`{"temp": 99}`})
	p.streams(`{"machine":"press-8","temp":99}`).stop()
}

func TestANewProjectShowsPanicsAndFailedCompiles(t *testing.T) {
	edits := map[string]struct{ file, line, call, function, trace string }{
		"go": {
			"main.go", "hot := temp > o.limit", "checkSensor(temp)\n",
			"//go:noinline\nfunc checkSensor(t float64) { if t > 90 { panic(\"the sensor melted\") } }",
			"main.checkSensor",
		},
		"rust": {
			"src/lib.rs", "let hot = temp > self.limit;", "check_sensor(temp);\n",
			`#[inline(never)] fn check_sensor(t: f64) { if t > 90.0 { panic!("the sensor melted") } }`, "check_sensor",
		},
		"c": {
			"actor.c", "bool hot = temp.real > limit;", "void check_sensor(double); check_sensor(temp.real);\n",
			`__attribute__((noinline)) void check_sensor(double t) { if (t > 90) brume_panic("the sensor melted"); }`,
			"check_sensor",
		},
	}
	eachLanguage(t, func(s *site, lang string) {
		s.run(0, "new", "kiln-2", "--lang", lang)
		s.dir = s.path("kiln-2")
		e := edits[lang]
		broken := strings.Replace(s.read(e.file), e.line, e.call+e.line, 1)
		s.write(e.file, broken+"\nthis is no program\n")
		s.run(2, "run", "--build", "kiln-2.toml").says("kiln-2.toml:13: actor.kiln-2.source: cannot build", e.file+":")
		s.run(1, "build").says("cannot build", e.file+":")

		s.write(e.file, broken+"\n"+e.function+"\n")
		s.run(3, "run", "--build", "kiln-2.toml").says("the sensor melted", e.trace).neverSaid("meter").
			prints(`{"machine":"press-1","temp":83.5}`, `{"machine":"press-1","temp":80.5}`)
	})
}

func TestNewRefuses(t *testing.T) {
	s := newSite(t)
	s.write("full/notes.txt", "mine")
	s.write("plain", "a file")
	for _, c := range [][]string{
		{"full is not empty", "full"},
		{"cannot be the project's folder", "plain"},
		{"no usable name", "My Actor"},
		{"no usable name", "2fast"},
		{`such as "my-brume"`, "brume"},
		{`did you mean "rust"?`, "oven", "--lang", "rsut"},
	} {
		s.run(2, append([]string{"new"}, c[1:]...)...).says(c[0])
	}
	if left, _ := filepath.Glob(s.path("*")); len(left) != 2 || s.read("full/notes.txt") != "mine" {
		t.Errorf("refusals left %v", left)
	}
}
