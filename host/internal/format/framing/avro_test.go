package framing

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// container returns a file of the numbers from 1 to count, and what readAll should make of it.
func container(t *testing.T, count, perBlock int, opts ...ocf.WriterOpt) (file string, want []string) {
	t.Helper()
	var buf bytes.Buffer
	w, err := ocf.NewWriter(&buf, avro.MustParse(`"long"`), append(opts, ocf.WithBlockCount(perBlock))...)
	must.OK(t, err)
	for n := 1; n <= count; n++ {
		err = errors.Join(err, w.Encode(n))
		want = append(want, fmt.Sprintf("%d:%d", n, n))
	}
	must.OK(t, errors.Join(err, w.Close()))
	return buf.String(), want
}

func TestAvroResumesInsideABlock(t *testing.T) {
	for _, opts := range [][]ocf.WriterOpt{nil, {ocf.WithCodec(ocf.DeflateCodec(1))}} {
		file, want := container(t, 5*stream.MaxMessages, 2*stream.MaxMessages+7, opts...)
		check(t, file, in("avro"), strings.Join(want, " "))
	}
	empty, _ := container(t, 0, 1)
	check(t, empty, in("avro"), "")
	check(t, "", in("avro"), "")
}

func TestAvroFileGrows(t *testing.T) {
	file, want := container(t, 4, 2)
	short := file[:len(file)-3]
	check(t, short, in("avro"), "1:1 2:2 3:!")
	_, stops, _ := readAll(strings.NewReader(short), in("avro"))
	o := in("avro")
	o.From = stops[len(stops)-1].mark
	if got, _, err := readAll(strings.NewReader(file), o); err != nil || !slices.Equal(got, want[2:]) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAvroDamage(t *testing.T) {
	// A block of two small numbers is a count, a size, two bytes and the sync marker.
	const blockSize = 20
	damaged := func(fromEnd int, opts ...ocf.WriterOpt) string {
		file, _ := container(t, 6, 2, opts...)
		data := []byte(file)
		data[len(data)-fromEnd] ^= 0x80
		return string(data)
	}
	check(t, damaged(blockSize+17), in("avro"), "1:1 2:2 3:3 4:! 5:5 6:6")
	// Snappy adds a length, a tag and a checksum.
	check(t, damaged(blockSize+6+17, ocf.WithCodec(ocf.SnappyCodec())), in("avro"), "1:1 2:2 3:! 4:5 5:6")
	for want, file := range map[string]string{
		"after record 2: an Avro block is damaged": damaged(blockSize + 1), "not an Avro container": "{}\n",
		"cut short": "Obj\x01\x02",
	} {
		if _, _, err := readAll(strings.NewReader(file), in("avro")); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
