package decode

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
)

func TestAPayloadsFieldIsKeptWhenItsTopicDiffers(t *testing.T) {
	for _, c := range []struct {
		name, level, payload, want string
		opts                       Options
	}{
		{
			name: "device", level: "gw", payload: `{"device":"pump","v":1}`,
			want: `{"device":"gw","payload_device":"pump","v":1}`,
		},
		{name: "device", level: "007", payload: `{"device":7}`, want: `{"device":"007","payload_device":7}`},
		{
			name: "device", level: "gw", payload: `{"device":{"id":1}}`,
			want: `{"device":"gw","payload_device":{"id":1}}`,
		},
		{
			name: "device", level: "gw", payload: `{"device":1,"payload_device":2}`,
			want: `{"device":"gw","payload_payload_device":1,"payload_device":2}`,
		},
		{name: "value", level: "temp", payload: `23.5`, want: `{"value":"temp","payload_value":23.5}`},
		{
			name: "device", level: "gw", payload: `{"device":"pump","list":[1]}`,
			want: `{"device":"gw","payload_device":"pump","value":1}`, opts: Options{Each: "list"},
		},
		{
			name: "device", level: "gw", payload: "device,v\npump,1\n",
			want: `{"device":"gw","payload_device":"pump","v":1}`,
			opts: Options{Format: record.Format{Name: "csv"}},
		},
		// Where they agree, nothing is added or logged.
		{name: "device", level: "pump", payload: `{"v":1,"device":"pump"}`, want: `{"device":"pump","v":1}`},
		{name: "device", level: "7", payload: `{"device":7}`, want: `{"device":"7"}`},
		{name: "device", level: "é", payload: `{"device":"\u00e9"}`, want: `{"device":"é"}`},
	} {
		var log strings.Builder
		c.opts.Key, c.opts.Log = []string{c.name}, slog.New(slog.NewTextHandler(&log, nil))
		meta := record.Meta{{Name: c.name, Value: []byte(c.level), Local: true, Field: true}}
		got := transcript(t, decode(t, newDecoder(t, c.opts), messages(meta, c.payload, c.payload)))
		if want := `"` + c.level + `" 1 ` + c.want; !slices.Equal(got, []string{want, want}) {
			t.Errorf("%s gave %s, want twice %s", c.payload, got, want)
		}
		if warnings := strings.Count(log.String(), "kept_as=payload_"); warnings != min(1,
			strings.Count(c.want, "payload_")) {
			t.Errorf("%s logged:\n%s", c.payload, &log)
		}
	}
}
