package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

// The golden files are what users have on their disks. They are never made again: a new format adds a pair beside them.
var newGolden = flag.String("new-golden", "", "write a golden store and savepoint under this `name`")

// goldenInputs holds each file's text when the golden files were made, and what has been appended since.
var goldenInputs = map[string][2]string{
	"orders.jsonl": {
		`{"id":"a","t":100,"n":1}` + "\n" + `{"id":"b","t":101,"n":1}` + "\n" + `{"id":"c","t":102,"n":1}` + "\n",
		`{"id":"c","t":102,"n":1}` + "\n" + `{"id":"z","t":200,"n":1}` + "\n",
	},
	"parts.csv": {"id,t,ok\na,100,true\na,soon,true\na,106,false\n", "c,104,true\na,103,true\nz,200,true\n"},
	"doors.jsonl": {`{"id":"d","t":50,"open":false}` + "\n" + `{"id":"d","t":51,"open":true}` + "\n",
		`{"id":"d","t":52,"open":false}` + "\n"},
}

const goldenStore = "state/plant/state.db"

func goldenPath(name string) string { return filepath.Join(root, "e2e", "testdata", "golden", name) }

func goldenSite(t *testing.T, parts int) *site {
	s := newSite(t)
	text := must.Read(t, goldenPath("plant.toml"))
	s.write("plant.toml", string(text)+"[state]\nstore = \"local\"\n")
	for name, texts := range goldenInputs {
		s.write(name, strings.Join(texts[:parts], ""))
	}
	return s
}

func TestGoldenFilesCarryOn(t *testing.T) {
	if *newGolden != "" {
		writeGolden(t, *newGolden)
	}
	// A store of the first format is a file, and a later one is a folder.
	files, _ := filepath.Glob(goldenPath("*.db.gz"))
	folders, _ := filepath.Glob(goldenPath("*.tar.gz"))
	if len(files) == 0 || len(folders) == 0 {
		t.Fatal("there are no golden files")
	}
	for _, path := range append(files, folders...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			s := goldenSite(t, 2)
			unpacked := must.Get(gzip.NewReader(bytes.NewReader(must.Read(t, path))))(t)
			if slices.Contains(folders, path) {
				s.untar(goldenStore, unpacked)
			} else {
				s.write(goldenStore, string(must.Get(io.ReadAll(unpacked))(t)))
			}
			s.carriesOnFromGolden()
		})
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		savepoint := goldenPath(name + ".savepoint")
		t.Run(filepath.Base(savepoint), func(t *testing.T) {
			s := goldenSite(t, 2)
			s.run(0, "state", "import", "--as", "move", "plant.toml", savepoint)
			s.carriesOnFromGolden()
		})
	}
}

func (s *site) untar(dir string, from io.Reader) {
	archive := tar.NewReader(from)
	for header, err := archive.Next(); err != io.EOF; header, err = archive.Next() {
		s.must(err)
		s.write(filepath.Join(dir, header.Name), string(must.Get(io.ReadAll(archive))(s.t)))
	}
}

func (s *site) carriesOnFromGolden() {
	s.run(0, "state", "verify", "plant.toml")
	summary := s.run(0, "state", "--json", "plant.toml").Stdout.String()
	id := regexp.MustCompile(`"id":"(\w+)"`).FindStringSubmatch(summary)[1]
	s.run(0, "state", "--json", "plant.toml", "doors", "d").prints(`{"key":"d","watermark":"1970-01-01T00:00:51Z"}`)
	s.run(3, "state", "replay", "plant.toml").says("1 replayed, 1 failed again")
	// The row was replayed under its header.
	must.Contain(s.t, s.run(0, "state", "dead", "plant.toml").Stdout.String(), `\"soon\" is not a time`)
	s.run(0, "run", "--final", "plant.toml").says("6 records in").prints(`{"key":"d","changes":{"open":false}}`)

	// The output was called sky before a rename. The inputs' order varies, and so do the numbers.
	numbered := regexp.MustCompile(`,?"brume_id":"\w{16}-sky-\d",?`)
	// A backlog that was stored before there were runs keeps the ids that it may have been sent with.
	withID := strings.Count(s.read("uplink/out.jsonl"), `"brume_id":"`+id)
	if strings.Contains(s.t.Name(), "/v1.") && withID != 2 {
		s.t.Errorf("%d records have the store's id, want the 2 of the backlog", withID)
	}
	got := lines(numbered.ReplaceAllString(s.read("uplink/out.jsonl"), ""))
	slices.Sort(got)
	sameLines(s.t, got, []string{
		// The first and the fourth were in the backlog.
		`{"key":"a","time":"1970-01-01T00:01:40Z","left":{"id":"a","t":100,"n":1},"right":{"id":"a","t":100,` +
			`"ok":true}}`,
		`{"key":"a","time":"1970-01-01T00:01:43Z","left":{"id":"a","t":100,"n":1},"right":{"id":"a","t":103,` +
			`"ok":true}}`,
		// From a held record, which the later a,103 went ahead of.
		`{"key":"a","time":"1970-01-01T00:01:46Z","changes":{"ok":false}}`,
		`{"key":"a","time":"1970-01-01T00:01:46Z","left":{"id":"a","t":100,"n":1},"right":{"id":"a","t":106,` +
			`"ok":false}}`,
		// From a timer.
		`{"key":"b","time":"1970-01-01T00:01:51Z","left":{"id":"b","t":101,"n":1},"right":null}`,
		// Once, as the order's repeat is known.
		`{"key":"c","time":"1970-01-01T00:01:44Z","left":{"id":"c","t":102,"n":1},"right":{"id":"c","t":104,` +
			`"ok":true}}`,
		`{"key":"z","time":"1970-01-01T00:03:20Z","left":{"id":"z","t":200,"n":1},"right":{"id":"z","t":200,` +
			`"ok":true}}`,
	})
}

// writeGolden leaves commits both in the store's tables and in its log.
func writeGolden(t *testing.T, name string) {
	s := goldenSite(t, 1)
	final := s.read("plant.toml")
	s.write("plant.toml", strings.Replace(final, "output.cloud", "output.sky", 1))
	s.write("uplink", "")
	s.write("doors.jsonl", "")
	s.start("run", "plant.toml").says("dead letter", "cannot deliver").stop().says("6 records in")
	s.write("plant.toml", final)
	s.run(0, "state", "rename", "plant.toml", "sky", "cloud")

	s.write("doors.jsonl", goldenInputs["doors.jsonl"][0])
	manifest := s.read(goldenStore + "/manifest")
	p := s.start("run", "plant.toml").streams(`{"key":"d","changes":{"open":true}}`)
	s.killWhenIdle(p)
	must.Equal(t, s.read(goldenStore+"/manifest"), manifest)

	file := must.Get(os.OpenFile(goldenPath(name+".tar.gz"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))(t)
	packed := gzip.NewWriter(file)
	archive := tar.NewWriter(packed)
	files := s.files(goldenStore)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		s.must(archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(files[name]))}))
		must.Get(io.WriteString(archive, files[name]))(t)
	}
	s.must(errors.Join(archive.Close(), packed.Close(), file.Close()))
	s.run(0, "state", "export", "plant.toml", goldenPath(name+".savepoint"))
}

// The savepoint was taken after the first half of these readings, with windows and matches open.
func TestGoldenStateOfTheStandardActorsCarriesOn(t *testing.T) {
	var halves [2]string
	for i := range 80 {
		halves[i/40] += fmt.Sprintf(`{"id":"k%d","t":%d,"v":%d,"x":%d,"y":%d}`+"\n",
			i%2, 100+i-i%3*2, i*5%7, i/7%2, i/5%2)
	}
	text := must.Read(t, goldenPath("actors.toml"))
	finish := func(begin func(*site)) []string {
		s := newSite(t)
		s.write("actors.toml", string(text))
		s.write("readings.jsonl", halves[0])
		begin(s)
		s.write("readings.jsonl", halves[0]+halves[1])
		return lines(s.run(0, "run", "--final", "actors.toml").says("40 records in").Stdout.String())
	}
	if *newGolden != "" {
		finish(func(s *site) {
			s.run(0, "run", "actors.toml")
			s.run(0, "state", "export", "actors.toml", goldenPath("actors-"+*newGolden+".savepoint"))
		})
	}
	savepoints, _ := filepath.Glob(goldenPath("actors-*.savepoint"))
	if len(savepoints) == 0 {
		t.Fatal("there are no golden savepoints")
	}
	for _, path := range savepoints {
		want := finish(func(s *site) {
			// These have one watermark for all keys.
			if slices.Contains([]string{"actors-v1.savepoint", "actors-layouts.savepoint"}, filepath.Base(path)) {
				s.write("actors.toml",
					strings.Replace(string(text), "max_delay", "watermark = \"input\"\nmax_delay", 1))
			}
			s.run(0, "run", "actors.toml")
			s.write("actors.toml", string(text))
		})
		sameLines(t, finish(func(s *site) { s.run(0, "state", "import", "actors.toml", path) }), want)
		if len(want) < 100 {
			t.Errorf("only %d results were compared", len(want))
		}
	}
}
