package json

import (
	"bytes"
	"testing"
)

func FuzzMend(f *testing.F) {
	for _, doc := range []string{`{"a":nan,"b":"nan"}`, "[-Infinity, 1]\x00", `{"\"":"\\", "inf":1.5e3}`, `"a`} {
		f.Add([]byte(doc))
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		mended := AppendMended(nil, doc)
		if Valid(doc) && !bytes.Equal(mended, doc) {
			t.Errorf("%q is valid, but became %q", doc, mended)
		}
		if again := AppendMended(nil, mended); !bytes.Equal(again, mended) {
			t.Errorf("%q became %q, and then %q", doc, mended, again)
		}
	})
}
