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
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/registry"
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
		fake := newTestRegistry(t)
		var lines []string
		r := newReader(t, fake.format, "", onLog(func(line string) {
			if lines = append(lines, line); len(lines) == 2 {
				fake.status.Store(0)
			}
		}).logger())
		read(t, r, framed(1, 2))
		fake.status.Store(status)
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
	fake, dir := newTestRegistry(t), t.TempDir()
	own := fake.format
	own.Schema = schemaFile(t, version1)
	run := func() {
		t.Helper()
		r := newReader(t, fake.format, dir, quiet)
		for want, format := range map[string]record.Format{`{"v":1}`: own, `{"unit":null,"v":1}`: fake.format} {
			message, err := newWriter(t, format, dir).AppendMessage(t.Context(), nil, []byte(`{"v":1}`))
			if got := read(t, r, message); err != nil || got != want {
				t.Errorf("got %s, %v; want %s", got, err, want)
			}
		}
	}
	run()
	fake.Close()
	run()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := newReader(t, fake.format, dir, onLog(func(string) { cancel() }).logger())
	if err := r.Rows(ctx, framed(3, 0), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want to wait until cancelled", err)
	}
	_, err := newWriter(t, own, "").AppendMessage(t.Context(), nil, []byte(`{"v":1}`))
	if _, unfit := errors.AsType[*FitError](err); unfit || !errors.Is(err, registry.ErrUnavailable) {
		t.Errorf("got %v, want an error that is worth a retry", err)
	}
}

func TestNewerWriterSchema(t *testing.T) {
	fake := newTestRegistry(t)
	fake.format.Schema = schemaFile(t,
		strings.Replace(version2, `}]}`, `},{"name":"ok","type":"boolean","default":true}]}`, 1))
	message, err := newWriter(t, fake.format, "").AppendMessage(t.Context(), nil, []byte(`{"v":5,"unit":"bar"}`))
	registered, ok := fake.GetSchema("readings-value", 3)
	if err != nil || !ok || !bytes.HasPrefix(message, framed(uint32(registered.ID))) {
		t.Fatalf("got %x, %v; registered: %t", message, err, ok)
	}
	r := newReader(t, record.Format{}.With("schema_registry.url", fake.URL()), "", quiet)
	if got := read(t, r, framed(1, 2)) + read(t, r, message); got != `{"v":1}{"unit":"bar","v":5,"ok":true}` {
		t.Errorf("got %s", got)
	}
}

func TestUnusableIDsAreRefused(t *testing.T) {
	fake := newTestRegistry(t)
	fake.SeedSchema("other", 1, 7, sr.Schema{Schema: `{}`, Type: sr.TypeJSON})
	r := newReader(t, fake.format, "", quiet)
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
	read(t, r, framed(5000))
	before := fake.requests.Load()
	if read(t, r, framed(5000)); fake.requests.Load() != before {
		t.Error("the registry was asked again at once for an unknown id")
	}
}

func TestReferences(t *testing.T) {
	fake := newTestRegistry(t)
	fake.SeedSchema("pair", 1, 5, sr.Schema{
		Schema:     `{"type":"record","name":"Pair","fields":[{"name":"a","type":"R"},{"name":"b","type":"R"}]}`,
		References: []sr.SchemaReference{{Name: "R", Subject: "readings-value", Version: 1}},
	})
	var alone []byte
	err := newReader(t, fake.format, "", quiet).Rows(t.Context(), framed(5, 2, 4),
		func(datum []byte, s record.Layout) { alone = s.Message(datum) })
	if got := read(t, newReader(t, record.Format{}, "", quiet), alone); err != nil ||
		got != `{"a":{"v":1},"b":{"v":2}}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestTLSAndPasswordStaysSecret(t *testing.T) {
	fake := newTestRegistry(t, srfake.WithAuth("Basic "+base64.StdEncoding.EncodeToString([]byte("plant:hunter2"))))
	server := httptest.NewTLSServer(fake.Handler())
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
