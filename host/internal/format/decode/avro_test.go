package decode

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/encode"
	"github.com/brume-edge/brume/internal/must"
)

func TestAvroThroughARegistry(t *testing.T) {
	registry := srfake.New()
	defer registry.Close()
	registry.SeedSchema("out-value", 1, 1, sr.Schema{Schema: `{"type":"record","name":"R","fields":[
		{"name":"id","type":"int"},{"name":"ts","type":{"type":"long","logicalType":"timestamp-millis"}}]}`})
	format := record.Format{Name: "avro"}.With("schema_registry.url", registry.URL())
	e, err := encode.New(encode.Options{Format: format, Subject: "out-value"})
	must.OK(t, err)
	if _, err := e.Message(t.Context(), nil, []byte(`{"id":7}`), nil); !encode.IsUnfit(err) {
		t.Errorf("got %v, want the record to be unfit", err)
	}
	good, err := e.Message(t.Context(), nil, []byte(`{"ts":5000,"id":7}`), nil)
	must.OK(t, err)

	d := newDecoder(t, Options{Format: format, Key: []string{"id"}, Time: "ts", Fields: []string{"id"}})
	const unknown = "\x00\x00\x00\x00\x09"
	got := transcript(t, decode(t, d, messages(nil, unknown, string(good[:6]), string(good))))
	want := []string{
		"! " + unknown + ": schema registry " + registry.URL() + " has no schema with id 9",
		"! \x0e: invalid Avro at byte 2: it ends early; check that it was written with this schema",
		`"7" 5 {"id":7,"ts":"1970-01-01T00:00:05Z"} 7`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		cancel()
		return true
	})
	var b record.Batch
	if err := d.Decode(ctx, messages(nil, "\x00\x00\x00\x00\x02"), now, &b); !errors.Is(err, context.Canceled) ||
		len(b.Rejects) > 0 {
		t.Errorf("got %v and %d rejects, want to wait until cancelled", err, len(b.Rejects))
	}
}
