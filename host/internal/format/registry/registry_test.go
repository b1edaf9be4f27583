package registry

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func TestCacheFormat(t *testing.T) {
	text, id := diskCache("testdata").get("cached-v1")
	must.Equal(t, text, `{"type":"record","name":"R","fields":[{"name":"v","type":"int"}]}`)
	must.Equal(t, id, 7)

	cache := diskCache(t.TempDir())
	must.OK(t, cache.put("entry", text, id))
	again, _ := cache.get("entry")
	must.Equal(t, again, text)

	path := filepath.Join(string(cache), "entry")
	must.OK(t, os.WriteFile(path, bytes.Replace(must.Read(t, path), []byte(`"v"`), []byte(`"w"`), 1), 0o600))
	damaged, _ := cache.get("entry")
	must.Equal(t, damaged, "")
}

func TestUnknownIDsDoNotPushOutSchemas(t *testing.T) {
	r := Client[string]{known: map[uint32]answer[string]{1: {schema: "kept"}}}
	for id := range uint32(maxKnown + 10) {
		r.remember(1000+id, answer[string]{err: errors.New("unknown")})
	}
	must.Equal(t, len(r.known), maxKnown)
	must.Equal(t, r.known[1].schema, "kept")
}
