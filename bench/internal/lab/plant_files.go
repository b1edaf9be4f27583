package lab

import (
	"bufio"
	"encoding/binary"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// AppendReadings adds to a file, which it makes if need be, and returns the size of what it added.
// The name's extension gives the format. CSV and Avro get a header, so only JSON can be added to.
func (l *Lab) AppendReadings(name string, readings iter.Seq[Reading]) (size int64, err error) {
	file, err := os.OpenFile(l.Path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	for piece := range encoded(filepath.Ext(name), readings) {
		n, err := w.Write(piece)
		if size += int64(n); err != nil {
			break // Flush repeats it.
		}
	}
	// Unsynced, the file would be written back while a contender waits for its own commit.
	return size, errors.Join(w.Flush(), file.Sync(), file.Close())
}

// encoded gives a file piece by piece. Each is valid until the next.
func encoded(extension string, readings iter.Seq[Reading]) iter.Seq[[]byte] {
	switch extension {
	case ".avro":
		return container(readings)
	case ".csv":
		return textLines("ts,machine,"+strings.Join(numbered, ",")+"\n", readings, Reading.appendCSV)
	default:
		return textLines("", readings, Reading.AppendJSON)
	}
}

func textLines(header string, readings iter.Seq[Reading], appendLine func(Reading, []byte) []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		piece := []byte(header)
		for r := range readings {
			if piece = append(appendLine(r, piece), '\n'); !yield(piece) {
				return
			}
			piece = piece[:0]
		}
	}
}

func (r Reading) AppendJSON(dst []byte) []byte {
	dst = r.Time.AppendFormat(append(dst, `{"ts":"`...), time.RFC3339Nano)
	dst = append(append(append(dst, `","machine":"`...), r.Key()...), '"')
	for i, n := range r.numbers() {
		dst = append(append(append(dst, ',', '"'), numbered[i]...), '"', ':')
		dst = strconv.AppendInt(dst, int64(n), 10)
	}
	return append(dst, '}')
}

func (r Reading) appendCSV(dst []byte) []byte {
	dst = append(append(r.Time.AppendFormat(dst, time.RFC3339Nano), ','), r.Key()...)
	for _, n := range r.numbers() {
		dst = strconv.AppendInt(append(dst, ','), int64(n), 10)
	}
	return dst
}

var avroSchema = `{"type":"record","name":"reading","fields":[` +
	`{"name":"ts","type":{"type":"long","logicalType":"timestamp-micros"}},{"name":"machine","type":"string"},` +
	`{"name":"` + strings.Join(numbered, `","type":"long"},{"name":"`) + `","type":"long"}]}`

func (r Reading) appendAvro(dst []byte) []byte {
	dst = appendAvroText(binary.AppendVarint(dst, r.Time.UnixMicro()), r.Key())
	for _, n := range r.numbers() {
		dst = binary.AppendVarint(dst, int64(n))
	}
	return dst
}

func appendAvroText[T string | []byte](dst []byte, text T) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

// container gives an uncompressed Avro file, with blocks of the size that Apache Avro's Java writer makes.
func container(readings iter.Seq[Reading]) iter.Seq[[]byte] {
	const blockSize, marker = 64_000, "sixteen of these"
	return func(yield func([]byte) bool) {
		header := binary.AppendVarint([]byte("Obj\x01"), 1)
		header = append(appendAvroText(appendAvroText(header, "avro.schema"), avroSchema), "\x00"+marker...)
		if !yield(header) {
			return
		}
		var data []byte
		var count int64
		flush := func() bool {
			block := append(appendAvroText(binary.AppendVarint(nil, count), data), marker...)
			data, count = data[:0], 0
			return yield(block)
		}
		for r := range readings {
			if data, count = r.appendAvro(data), count+1; len(data) >= blockSize && !flush() {
				return
			}
		}
		if count > 0 {
			flush()
		}
	}
}
