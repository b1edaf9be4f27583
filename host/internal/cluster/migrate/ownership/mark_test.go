package ownership

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

func golden(t testing.TB) []byte { return must.Read(t, filepath.Join("testdata", FileName)) }

func TestGoldenMark(t *testing.T) {
	m, err := Read("testdata")
	if err != nil || !m.Gone() || !m.Awaited() || m.Out.To.Ticket.Secret != "synthetic" ||
		!bytes.Equal(m.encode(), golden(t)) {
		t.Fatalf("got %+v, %v", m, err)
	}
}

func TestOnlyAnOwnerMayRun(t *testing.T) {
	for _, c := range []struct {
		out, in Stage
		want    string
	}{
		{}, {out: Leaving}, {in: Arrived}, {out: Leaving, in: Arrived},
		{out: Released, want: "was moved"}, {out: Left, want: "was moved"},
		{in: Copying, want: "is being moved"}, {out: Left, in: Prepared, want: "is being moved"},
	} {
		dir := t.TempDir()
		err := Update(dir, func(m *Mark) error {
			if c.out != "" {
				m.Out = &Departure{Stage: c.out}
			}
			if c.in != "" {
				m.In = &Arrival{Stage: c.in}
			}
			return nil
		})
		if err = errors.Join(err, Check(dir)); (err == nil) != (c.want == "") ||
			err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestAMarkThatCannotBeReadBarsThePipeline(t *testing.T) {
	whole := golden(t)
	for _, data := range [][]byte{
		nil, whole[:len(whole)/2], append([]byte{version + 1}, whole[1:]...), []byte("\x01{\"out\":{}}"),
	} {
		dir := t.TempDir()
		if err := errors.Join(os.WriteFile(filepath.Join(dir, FileName), data, 0o600), Check(dir)); err == nil ||
			!strings.Contains(err.Error(), "cannot tell which host") {
			t.Errorf("%q: %v", data, err)
		}
	}
}

func TestUpdateClosedLeavesAnOpenStoreAlone(t *testing.T) {
	dir := t.TempDir()
	s, err := store.Open(dir)
	must.OK(t, err)
	defer s.Close()
	if err := UpdateClosed(dir, func(*Mark) error { return nil }); !errors.Is(err, store.ErrInUse) {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(golden(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := decode(data); err == nil && (m.Check("dir") != nil) != (m.Gone() || m.Awaited()) {
			t.Errorf("%+v is checked wrongly", m)
		}
	})
}
