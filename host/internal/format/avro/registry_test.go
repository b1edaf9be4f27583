package avro

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

const (
	version1 = `{"type":"record","name":"R","fields":[{"name":"v","type":"int"}]}`
	version2 = `{"type":"record","name":"R","fields":[{"name":"unit","type":["null","string"],` +
		`"default":null},{"name":"v","type":"long"}]}`
)

// testRegistry holds version1 and version2 under their numbers, and answers status instead if that is set.
type testRegistry struct {
	*srfake.Registry
	format           record.Format
	status, requests atomic.Int32
}

func newTestRegistry(t *testing.T, opts ...srfake.Option) *testRegistry {
	r := &testRegistry{Registry: srfake.New(opts...)}
	t.Cleanup(r.Close)
	r.format = r.format.With("schema_registry.url", r.URL())
	r.SeedSchema("readings-value", 1, 1, sr.Schema{Schema: version1})
	r.SeedSchema("readings-value", 2, 2, sr.Schema{Schema: version2})
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		r.requests.Add(1)
		status := int(r.status.Load())
		if status != 0 {
			http.Error(w, "not now", status)
		}
		return status != 0
	})
	return r
}

func framed(id uint32, datum ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, id), datum...)
}

// onLog is a log that calls a function with each line.
type onLog func(line string)

func (f onLog) Write(line []byte) (int, error) {
	f(string(line))
	return len(line), nil
}

func (f onLog) logger() *slog.Logger { return slog.New(slog.NewTextHandler(f, nil)) }

func TestKnownSchemasDecodeAndOthersWait(t *testing.T) {
	for _, status := range []int32{http.StatusServiceUnavailable, http.StatusUnauthorized, http.StatusNotFound} {
		registry := newTestRegistry(t)
		var lines []string
		r := newReader(t, registry.format, "", onLog(func(line string) {
			if lines = append(lines, line); len(lines) == 2 {
				registry.status.Store(0)
			}
		}).logger())
		read(t, r, framed(1, 2))
		registry.status.Store(status)
		if got := read(t, r, framed(1, 4)); got != `{"v":2}` || lines != nil {
			t.Errorf("got %s after %q", got, lines)
		}
		if got := read(t, r, framed(2, 0, 6)); got != `{"unit":null,"v":3}` || len(lines) != 2 ||
			!strings.Contains(lines[0], "not now") {
			t.Errorf("got %s after %q", got, lines)
		}
	}
}

func TestStartWithoutTheRegistry(t *testing.T) {
	registry, dir := newTestRegistry(t), t.TempDir()
	own := registry.format
	own.Schema = schemaFile(t, version1)
	run := func() {
		t.Helper()
		r := newReader(t, registry.format, dir, quiet)
		for want, format := range map[string]record.Format{`{"v":1}`: own, `{"unit":null,"v":1}`: registry.format} {
			message, err := newWriter(t, format, dir).AppendMessage(t.Context(), nil, []byte(`{"v":1}`))
			if got := read(t, r, message); err != nil || got != want {
				t.Errorf("got %s, %v; want %s", got, err, want)
			}
		}
	}
	run()
	registry.Close()
	run()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := newReader(t, registry.format, dir, onLog(func(string) { cancel() }).logger())
	if err := r.Rows(ctx, framed(3, 0), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want to wait until cancelled", err)
	}
	_, err := newWriter(t, own, "").AppendMessage(t.Context(), nil, []byte(`{"v":1}`))
	if _, unfit := errors.AsType[*FitError](err); unfit || !errors.Is(err, errUnavailable) {
		t.Errorf("got %v, want an error that is worth a retry", err)
	}
}

func TestNewerWriterSchema(t *testing.T) {
	registry := newTestRegistry(t)
	registry.format.Schema = schemaFile(t,
		strings.Replace(version2, `}]}`, `},{"name":"ok","type":"boolean","default":true}]}`, 1))
	message, err := newWriter(t, registry.format, "").AppendMessage(t.Context(), nil, []byte(`{"v":5,"unit":"bar"}`))
	registered, ok := registry.GetSchema("readings-value", 3)
	if err != nil || !ok || !bytes.HasPrefix(message, framed(uint32(registered.ID))) {
		t.Fatalf("got %x, %v; registered: %t", message, err, ok)
	}
	r := newReader(t, record.Format{}.With("schema_registry.url", registry.URL()), "", quiet)
	if got := read(t, r, framed(1, 2)) + read(t, r, message); got != `{"v":1}{"unit":"bar","v":5,"ok":true}` {
		t.Errorf("got %s", got)
	}
}

func TestUnusableIDsAreRefused(t *testing.T) {
	registry := newTestRegistry(t)
	registry.SeedSchema("other", 1, 7, sr.Schema{Schema: `{}`, Type: sr.TypeJSON})
	r := newReader(t, registry.format, "", quiet)
	read(t, r, framed(1, 2))
	for want, message := range map[string][]byte{
		"no schema with id 99": framed(99), "not Avro": framed(7), "zero byte": []byte(`{"v":1}`),
	} {
		for range 3 {
			if got := read(t, r, message); !strings.Contains(got, want) {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
	for id := range uint32(maxKnown + 10) {
		read(t, r, framed(1000+id))
	}
	if len(r.byID) > maxKnown || r.byID[1].schema == nil {
		t.Errorf("%d ids are remembered, and schema 1 as %+v", len(r.byID), r.byID[1])
	}
	read(t, r, framed(5000))
	before := registry.requests.Load()
	if read(t, r, framed(5000)); registry.requests.Load() != before {
		t.Error("the registry was asked again at once for an unknown id")
	}
}

func TestReferences(t *testing.T) {
	registry := newTestRegistry(t)
	registry.SeedSchema("pair", 1, 5, sr.Schema{
		Schema:     `{"type":"record","name":"Pair","fields":[{"name":"a","type":"R"},{"name":"b","type":"R"}]}`,
		References: []sr.SchemaReference{{Name: "R", Subject: "readings-value", Version: 1}},
	})
	var alone []byte
	err := newReader(t, registry.format, "", quiet).Rows(t.Context(), framed(5, 2, 4),
		func(datum []byte, s record.Layout) { alone = s.Message(datum) })
	if got := read(t, newReader(t, record.Format{}, "", quiet), alone); err != nil ||
		got != `{"a":{"v":1},"b":{"v":2}}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestTLSAndPasswordStaysSecret(t *testing.T) {
	registry := newTestRegistry(t, srfake.WithAuth("Basic "+base64.StdEncoding.EncodeToString([]byte("plant:hunter2"))))
	server := httptest.NewTLSServer(registry.Handler())
	defer server.Close()
	roots := schemaFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	with := func(url string) record.Format {
		url = strings.Replace(server.URL, "//", url, 1)
		return record.Format{}.With("schema_registry.url", url).With("schema_registry.root_cas_file", roots)
	}
	if got := read(t, newReader(t, with("//plant:hunter2@"), "", quiet), framed(1, 2)); got != `{"v":1}` {
		t.Errorf("got %s", got)
	}
	_, refused := newWriter(t, with("//plant:hunter3@"), "").AppendMessage(t.Context(), nil, []byte(`{}`))
	_, malformed := NewReader(with("//plant:hunter%zz@"), "", quiet)
	for want, err := range map[string]error{"username and password": refused, "must look like": malformed} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCacheFormat(t *testing.T) {
	s, id := diskCache("testdata").get("cached-v1", 0)
	if s == nil || s.text != version1 || id != 7 {
		t.Fatalf("got %+v, %d", s, id)
	}
	cache := diskCache(t.TempDir())
	must.OK(t, cache.put("entry", s, id))
	path := filepath.Join(string(cache), "entry")
	data, err := os.ReadFile(path)
	if got, _ := cache.get("entry", 0); err != nil || got == nil {
		t.Fatal("the entry cannot be read back:", err)
	}
	must.OK(t, os.WriteFile(path, bytes.Replace(data, []byte(`"v"`), []byte(`"w"`), 1), 0o600))
	if got, _ := cache.get("entry", 0); got != nil {
		t.Error("a damaged entry was used")
	}
}
