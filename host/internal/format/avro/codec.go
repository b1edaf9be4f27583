package avro

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

// decompressors unpack a block to at most limit bytes, by the name of the codec.
var decompressors = map[string]func(packed []byte, limit int) ([]byte, error){
	"null":      func(packed []byte, _ int) ([]byte, error) { return packed, nil },
	"deflate":   inflate,
	"snappy":    unsnappy,
	"zstandard": unzstd,
}

func inflate(packed []byte, limit int) ([]byte, error) {
	return readAtMost(flate.NewReader(bytes.NewReader(packed)), limit)
}

func readAtMost(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, tooLarge(limit)
	}
	return data, err
}

func unsnappy(packed []byte, limit int) ([]byte, error) {
	if len(packed) < crc32.Size {
		return nil, io.ErrUnexpectedEOF
	}
	packed, sum := packed[:len(packed)-crc32.Size], packed[len(packed)-crc32.Size:]
	if size, err := snappy.DecodedLen(packed); err == nil && size > limit {
		return nil, tooLarge(limit)
	}
	data, err := snappy.Decode(nil, packed)
	if err == nil && crc32.ChecksumIEEE(data) != binary.BigEndian.Uint32(sum) {
		return nil, errors.New("its checksum is wrong")
	}
	return data, err
}

// zstdReaders holds idle decoders, which are costly to make. They run no goroutines.
var zstdReaders sync.Pool

func unzstd(packed []byte, limit int) ([]byte, error) {
	r, ok := zstdReaders.Get().(*zstd.Decoder)
	if !ok {
		var err error
		if r, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxMemory(MaxBlockSize)); err != nil {
			return nil, err
		}
	}
	defer zstdReaders.Put(r)
	if err := r.Reset(bytes.NewReader(packed)); err != nil {
		return nil, err
	}
	return readAtMost(r, limit)
}
