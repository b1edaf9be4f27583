package decode

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

func zipped(t *testing.T, text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	must.Get(w.Write([]byte(text)))(t)
	must.OK(t, w.Close())
	return b.String()
}

// outcome returns the records that one MQTT message gives, or why it is rejected.
func outcome(t *testing.T, format, payload string) string {
	d := newDecoder(t, Options{Format: record.Format{Name: format, MaxSize: 200}})
	b := decode(t, d, messages(topic[:1], payload))
	var all []string
	for i := range b.Records {
		all = append(all, string(must.Get(b.Records[i].Bytes())(t)))
	}
	for _, r := range b.Rejects {
		all = append(all, "! "+r.Cause.Error())
	}
	return strings.Join(all, " ")
}

func TestSmallDevicesPayloads(t *testing.T) {
	for payload, want := range map[string]string{
		"ON":                  `{"value":"ON"}`,
		"ON\r\n\x00":          `{"value":"ON"}`,
		"[WARN] low oil":      `{"value":"[WARN] low oil"}`,
		`3" pipe`:             `{"value":"3\" pipe"}`,
		"+21.50":              `{"value":"+21.50"}`,
		"21.5\x00\x00":        `{"value":21.5}`,
		"{\"a\":1}\x00":       `{"a":1}`,
		"-nan\x00":            `{"value":null}`,
		"[NaN]":               `{"value":[null]}`,
		`[{"a":inf},{"a":2}]`: `{"a":null} {"a":2}`,
		`{"nan":NAN,"s":"\" nan ","l":[-Infinity, -nan(ind),1.#INF00]}`: `{"nan":null,"s":"\" nan ","l":[null, ` +
			`null,null]}`,
		zipped(t, `{"a":nan}`): `{"a":null}`,
		zipped(t, "OFF"):       `{"value":"OFF"}`,
	} {
		must.Equal(t, outcome(t, "", payload), want)
	}
	must.Equal(t, outcome(t, "csv", zipped(t, "a,b\n1,2\n")), `{"a":1,"b":2}`)
	must.Equal(t, outcome(t, "csv", "a,b\n1,2\x00"), `{"a":1,"b":2}`)
}

func TestBrokenJSONIsNoWord(t *testing.T) {
	for _, payload := range []string{
		`{"a":1`, `{"a":nan`, `{"a":nano}`, `{nan:1}`, `{a:1}`, `"open`, `a":1`, `21.5}`, `1,2]`, `[true,`, `[nan,1`,
		"{\"a\":1}\x00x", "\x00\x00", "\x01\x02", "O\x00N",
	} {
		if got := outcome(t, "", payload); !strings.HasPrefix(got, "! ") {
			t.Errorf("%q gave %s", payload, got)
		}
	}
}

func TestGzipIsNamedAndBounded(t *testing.T) {
	for payload, want := range map[string]string{
		zipped(t, strings.Repeat(" ", 200)+"1"): "gzip, and unpacks to more than the limit of 200 bytes",
		zipped(t, `{"a":1}`)[:15]:               "gzip, but is damaged",
		zipped(t, ""):                           "gzip with nothing",
	} {
		for _, format := range []string{"", "csv"} {
			if got := outcome(t, format, payload); !strings.Contains(got, want) {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
}
