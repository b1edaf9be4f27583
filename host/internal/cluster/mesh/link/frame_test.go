package link

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func goldenFrame(t testing.TB) []byte {
	b, err := os.ReadFile("testdata/frame-v1")
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestGoldenFrame(t *testing.T) {
	golden := goldenFrame(t)
	if kind, payload, err := ReadFrame(bytes.NewReader(golden), 5); kind != 7 ||
		string(payload) != "hello" || err != nil {
		t.Errorf("read %d, %q, %v", kind, payload, err)
	}
	var written bytes.Buffer
	if err := WriteFrame(&written, 7, []byte("hello")); err != nil || !bytes.Equal(written.Bytes(), golden) {
		t.Errorf("wrote %x, %v", written.Bytes(), err)
	}
	_, _, err := ReadFrame(bytes.NewReader(golden), 4)
	must.Fail(t, err, "over the limit of 4")
}

func TestADamagedFrameIsAnError(t *testing.T) {
	golden := goldenFrame(t)
	for bit := range 8 * len(golden) {
		damaged := bytes.Clone(golden)
		damaged[bit/8] ^= 1 << (bit % 8)
		if _, _, err := ReadFrame(bytes.NewReader(damaged), 1024); err == nil {
			t.Errorf("bit %d went unnoticed", bit)
		}
	}
	for size := 1; size < len(golden); size++ {
		if _, _, err := ReadFrame(bytes.NewReader(golden[:size]), 1024); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("the first %d bytes gave %v", size, err)
		}
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add(goldenFrame(f))
	f.Fuzz(func(t *testing.T, b []byte) {
		kind, payload, err := ReadFrame(bytes.NewReader(b), 1024)
		if err != nil {
			return
		}
		var again bytes.Buffer
		if err := WriteFrame(&again, kind, payload); err != nil || !bytes.HasPrefix(b, again.Bytes()) {
			t.Errorf("%x was read, but is written as %x, %v", b, again.Bytes(), err)
		}
	})
}
