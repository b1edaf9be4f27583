package savepoint

import (
	"bytes"
	"crypto/sha256"
	"testing"
)

// FuzzRead holds that a stream is accepted only if it is exactly what its entries are written as.
// Each is also tried with a true digest, which no mutation would find.
func FuzzRead(f *testing.F) {
	start := append([]byte{version}, magic...)
	f.Add(appendHead(append(appendHead(bytes.Clone(start), 1, 2), "kvv"...), 0, 0))
	f.Add(appendHead(bytes.Clone(start), 1, maxEntry-1))
	sealed := func(body []byte) []byte {
		digest := sha256.Sum256(body)
		return append(bytes.Clone(body), digest[:]...)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, data := range [][]byte{body, sealed(body)} {
			entries, err := entriesOf(data)
			if err != nil {
				continue
			}
			want := bytes.Clone(start)
			for _, e := range entries {
				want = append(append(appendHead(want, uint32(len(e.Key)), uint32(len(e.Value))), e.Key...), e.Value...)
			}
			if want = sealed(appendHead(want, 0, 0)); !bytes.Equal(data, want) {
				t.Fatalf("accepted %q, though its entries are written as %q", data, want)
			}
		}
	})
}
