package file

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/base/disk/disktest"
	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// readTree returns the content of each file below dir, unpacked.
func readTree(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must.OK(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content := must.Read(t, path)
		if isGzip(path) {
			content = must.Get(io.ReadAll(must.Get(gzip.NewReader(bytes.NewReader(content)))(t)))(t)
		}
		files[path[len(dir)+1:]] = string(content)
		return nil
	}))
	return files
}

type archiveSite struct {
	*site
	box *connectortest.Outbox
	seq uint64
}

func newArchiveSite(t *testing.T) *archiveSite {
	return &archiveSite{site: newSite(t), box: &connectortest.Outbox{Store: *connectortest.NewStore()}}
}

func (s *archiveSite) add(at, key string, payloads ...string) {
	nanos := must.Get(time.Parse(time.RFC3339, at))(s).UnixNano()
	for _, payload := range payloads {
		s.seq++
		s.box.Records = append(s.box.Records,
			stream.Outgoing{Seq: s.seq, Time: nanos, Key: []byte(key), Payload: []byte(payload)})
	}
}

// run starts an output, and delivers what waits.
func (s *archiveSite) run(options string) stream.Output {
	s.Helper()
	out := s.Unopened(Output(), options)
	must.OK(s, s.box.Open(s.Ctx, out))
	must.OK(s, s.box.Send(s.Ctx, out))
	return out
}

func (s *archiveSite) crash() {
	s.box = &connectortest.Outbox{Store: s.box.Store, Records: s.box.Records}
}

func (s *archiveSite) has(want map[string]string) {
	s.Helper()
	must.Equal(s, readTree(s, s.Env.Dir), want)
}

const noon = "2024-05-01T12:00:00Z"

func TestAnArchiveGoesByEventTimeAndFields(t *testing.T) {
	s := newArchiveSite(t)
	s.add("2024-05-01T21:59:59Z", "a", `{"line":1,"date":"x"}`)
	s.add("2024-05-01T22:00:00Z", "a", `{"line":1}`)
	s.add("2024-05-01T22:00:00Z", "b", `{"line":2,"v":5}`, `{"v":6}`, `{"line":2,"w":7}`)
	s.add("2024-05-01T21:00:00Z", "a", `{"line":1,"date":"late"}`)
	s.run("{path: 'out/{date}/{hour}/l{line}-{key}.csv.gz', time_zone: Europe/Berlin}")
	s.has(map[string]string{
		"out/2024-05-01/23/l1-a.csv.gz": "line,date\n1,x\n1,late\n",
		"out/2024-05-02/00/l1-a.csv.gz": "line\n1\n",
		"out/2024-05-02/00/l2-b.csv.gz": "line,v\n2,5\n",
	})
	must.Equal(t, len(s.box.Refused), 2)
	must.Fail(t, s.box.Refused[0], "{line} has no value")
	must.Fail(t, s.box.Refused[1], `no column for the field "w"`)
}

func TestAFieldNeverLeavesTheArchivesFolder(t *testing.T) {
	s, elsewhere := newArchiveSite(t), t.TempDir()
	must.OK(t, os.Mkdir(s.Env.Path("out"), 0o777))
	must.OK(t, os.Symlink(elsewhere, s.Env.Path("out/link")))
	want := map[string]string{}
	for key, name := range map[string]string{
		"..": "%2E.", ".": "%2E", "../../x": "%2E.%2F..%2Fx", "/x": "%2Fx", `a\b`: "a%5Cb", "a\n\x00": "a%0A%00",
		"": "_", "%2Fx": "%252Fx", "Öl 1,='": "Öl 1,='", "\xff": "%FF", "{date}": "{date}", "c:": "c%3A",
	} {
		s.add(noon, key, "1")
		want["out/"+name+"/f"] = "1\n"
	}
	s.add(noon, "link", "1")
	s.add(noon, strings.Repeat("/", 86), "1")
	s.run("path: 'out/{key}/f'")
	s.has(want)
	must.Equal(t, readTree(t, elsewhere), map[string]string{})
	must.Fail(t, s.box.Refused[0], "follows no link")
	must.Fail(t, s.box.Refused[1], "more than 255 bytes")
}

func TestMistakenArchivePaths(t *testing.T) {
	for options, want := range map[string]string{
		"path: '{key}/../../a'": "would leave", "path: 'a/{key'": "never closed", "path: '{key}/'": "is a folder",
		"path: '${! this.a }'": "cannot hold an expression", "{path: '{date}', time_zone: Mars}": "time_zone",
	} {
		_, err := newSite(t).NewOutput(Output(), options)
		must.Fail(t, err, want)
	}
}

// countingFS counts the files that are open.
type countingFS struct {
	disk.FS
	mu         sync.Mutex
	open, most int
}

func (c *countingFS) count(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open += n
	c.most = max(c.most, c.open)
}

type countedFile struct {
	disk.File
	fs *countingFS
}

func (c *countingFS) OpenFile(path string, flag int, mode fs.FileMode) (disk.File, error) {
	f, err := c.FS.OpenFile(path, flag, mode)
	if err == nil {
		c.count(1)
	}
	return countedFile{f, c}, err
}

func (f countedFile) Close() error {
	f.fs.count(-1)
	return f.File.Close()
}

func TestManyFilesTakeFewHandlesAndLeaveASmallPosition(t *testing.T) {
	s, want := newArchiveSite(t), map[string]string{}
	counter := &countingFS{FS: must.Get(disktest.New(s.Env.Dir))(t)}
	for round, keys := range []int{maxBatchFiles + 100, 100, 1, 1} {
		for key := range keys {
			s.add(noon, fmt.Sprint(key), "1")
			want[fmt.Sprint(key)] += "1\n"
		}
		out := s.Unopened(Output(), "path: '{key}'").(*archive)
		out.fs = counter
		must.OK(t, s.box.Open(s.Ctx, out))
		if must.OK(t, s.box.Send(s.Ctx, out)); round < 2 {
			s.crash()
		}
	}
	s.has(want)
	s.box.Save()
	listed := len(must.Get(parseArchivePosition(s.box.Store.Position))(t).files)
	if counter.open != 0 || counter.most > maxOpenFiles || listed > keptFiles {
		t.Errorf("%d files are open, %d were at once, and %d are listed", counter.open, counter.most, listed)
	}
}

func TestAnArchivesFilesMayBeTakenAwayOrReplaced(t *testing.T) {
	for _, name := range []string{"a.csv", "a.csv.gz"} {
		s := newArchiveSite(t)
		s.add(noon, "a", `{"v":1}`)
		options := "path: 'out/{key}" + name[1:] + "'"
		out := s.run(options)
		must.OK(t, os.RemoveAll(s.Env.Path("out")))
		s.add(noon, "a", `{"v":2}`)
		must.OK(t, s.box.Send(s.Ctx, out))
		s.has(map[string]string{"out/" + name: "v\n2\n"})

		other := "w,v\n0,2\n,3\n"
		if s.write("out/"+name, other); isGzip(name) {
			s.write("out/"+name, s.zip(other))
		}
		s.add(noon, "a", `{"v":3}`)
		must.OK(t, s.box.Send(s.Ctx, out))
		s.crash()
		s.run(options)
		s.has(map[string]string{"out/" + name: other + ",3\n"})
	}
}

func TestAnotherRunsEqualRecordsAreNotTakenForItsOwn(t *testing.T) {
	for _, name := range []string{"a", "a.gz"} {
		s, options := newArchiveSite(t), "path: '{key}"+name[1:]+"'"
		s.box.Store.Runs = stream.Runs{{ID: "first"}}
		s.add(noon, "a", "1")
		out := s.run(options)
		s.box.Save()
		older := s.box.Store
		s.add(noon, "a", "1")
		must.OK(t, s.box.Send(s.Ctx, out))

		older.Runs = stream.Runs{{ID: "first"}, {ID: "restored", After: 1}}
		s.box, s.seq = &connectortest.Outbox{Store: older}, 1
		s.add(noon, "a", "1")
		s.run(options)
		s.has(map[string]string{name: "1\n1\n1\n"})
	}
}

func TestTheStoredArchivePositionOpens(t *testing.T) {
	s := newArchiveSite(t)
	s.write("a", "1\n1\n")
	s.box.Store.Position = must.Read(t, "testdata/output-position-v3")
	s.box.Store.Runs = stream.Runs{{ID: "0123456789abcdef"}}
	s.add(noon, "a", "1", "2")
	s.run("path: '{key}'")
	s.has(map[string]string{"a": "1\n1\n2\n"})
}

func TestAPathMayBeEditedToAnArchiveAndBack(t *testing.T) {
	s := newArchiveSite(t)
	for i, path := range []string{"plain", "{key}", "plain", "{{a}}"} {
		s.add(noon, "a", fmt.Sprint(i))
		s.run("path: " + strconv.Quote(path))
	}
	s.has(map[string]string{"plain": "0\n2\n", "a": "1\n", "{a}": "3\n"})
}

// An archivePower delivers the same records to an archive, again and again.
type archivePower struct{ powerTest }

// deliver is powerTest's, and also says from which report on a store may lag.
func (p archivePower) deliver(dir string, from stream.Progress, failEvery int) (*disktest.Disk, []archiveReport) {
	d := must.Get(disktest.New(dir))(p)
	d.NoGarbage = true
	d.Fail = func(disktest.Call) error {
		if failEvery == 0 || p.rng.IntN(failEvery) > 0 {
			return nil
		}
		return syscall.ENOSPC
	}
	out := must.Get(p.NewOutput(Output(), "path: "+strconv.Quote(p.name)))(p).(*archive)
	out.fs, out.paths.folder, out.atOnce = d, dir, 1
	reports := []archiveReport{{from, 0, true}}
	for open := false; !open || int(from.Through) < len(p.records); {
		var progress stream.Progress
		var err error
		if left := p.records[from.Through:]; open {
			progress, err = out.Write(p.Ctx, left[:min(1+p.rng.IntN(6), len(left))])
		} else {
			progress, err = out.Open(p.Ctx, stream.Resume{Durable: true, Position: from.Position})
		}
		stored := !open || errors.Is(err, stream.ErrStoreFirst)
		if progress.Position != nil {
			from = stream.Progress{Through: max(from.Through, progress.Through), Position: progress.Position}
			reports = append(reports, archiveReport{from, d.Calls(), stored})
		}
		if open = err == nil || errors.Is(err, stream.ErrStoreFirst); !open && !errors.Is(err, syscall.ENOSPC) {
			p.Fatalf("%s: %v", p.name, err)
		}
	}
	return d, reports
}

// An archiveReport is a report that may be known to be stored before the next call.
type archiveReport struct {
	stream.Progress
	calls  int
	stored bool
}

// stored returns one of the reports that a store can have before a call.
func (p archivePower) stored(reports []archiveReport, call int) stream.Progress {
	first, last := 0, 0
	for ; last+1 < len(reports) && reports[last+1].calls <= call; last++ {
		if reports[last+1].stored {
			first = last + 1
		}
	}
	return reports[first+p.rng.IntN(last-first+1)].Progress
}

func TestNoPowerCutRepeatsOrLosesAnArchivedRecord(t *testing.T) {
	for seed := range disktest.Seeds {
		for _, name := range []string{"{a}/f.csv", "{a}.csv.gz", "{a}.avro.gz"} {
			p := archivePower{powerTest{site: newSite(t), rng: rand.New(rand.NewPCG(seed, 0)), name: name}}
			if strings.Contains(name, "avro") {
				p.write("r.avsc",
					`{"type":"record","name":"R","fields":[{"name":"a","type":"long"},{"name":"b","type":"string"}]}`)
				p.Env.Format.Schema = p.Env.Path("r.avsc")
			}
			var payloads []string
			for i := range 18 {
				text := "" // Many are equal, and some take several sectors even when compressed.
				for range []int{0, 0, 10, 100}[p.rng.IntN(4)] {
					text += strconv.FormatUint(p.rng.Uint64(), 36)
				}
				payloads = append(payloads, fmt.Sprintf(`{"a":%d,"b":"x%s"}`, i/9+p.rng.IntN(2), text))
			}
			p.records = outgoing(1, payloads...)
			clean := t.TempDir()
			p.deliver(clean, stream.Progress{}, 0)
			for _, failEvery := range []int{0, 0, 12} {
				p.cutEverywhere(readTree(t, clean), failEvery)
			}
		}
	}
}

func (p archivePower) cutEverywhere(want map[string]string, failEvery int) {
	dir, again := p.TempDir(), filepath.Join(p.TempDir(), "again")
	d, reports := p.deliver(dir, stream.Progress{}, failEvery)
	must.Equal(p, readTree(p, dir), want)
	for call, cut := range d.Cuts(0, p.rng, p.TempDir()) {
		next, nextReports := p.deliver(cut, p.stored(reports, call), failEvery)
		must.Equal(p, readTree(p, cut), want)

		// The power fails once more, while the files are being mended.
		early := p.rng.IntN(min(next.Calls(), 12) + 1)
		must.OK(p, next.Cut(early, p.rng, again))
		p.deliver(again, p.stored(nextReports, early), 0)
		must.Equal(p, readTree(p, again), want)
		must.OK(p, os.RemoveAll(again))
	}
}
