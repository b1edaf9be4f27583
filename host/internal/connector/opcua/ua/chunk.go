package ua

import (
	"bytes"
	"encoding/binary"
	"errors"
)

var errForged = errors.New("a message is not signed by the server")

// A sealer pads, signs and encrypts a chunk as Part 6, 6.7.2 lays it out. The zero value only fills in its size.
type sealer struct {
	signatureSize, plainBlock, cipherBlock int
	sign, encrypt                          func([]byte) ([]byte, error)
}

// paddingCountSize says how many bytes count the padding: two under a key of more than 2048 bits.
func paddingCountSize(cipherBlock int) int {
	if cipherBlock > 256 {
		return 2
	}
	return 1
}

// seal takes a chunk whose first bytes, up to header, stay readable.
func (s sealer) seal(chunk []byte, header int) ([]byte, error) {
	size := len(chunk) + s.signatureSize
	if s.encrypt != nil {
		countSize := paddingCountSize(s.cipherBlock)
		blocks := (size - header + countSize + s.plainBlock - 1) / s.plainBlock
		padding := blocks*s.plainBlock - (size - header + countSize)
		if chunk = append(chunk, bytes.Repeat([]byte{byte(padding)}, padding+1)...); countSize == 2 {
			chunk = append(chunk, byte(padding>>8))
		}
		size = header + blocks*s.cipherBlock
	}
	binary.LittleEndian.PutUint32(chunk[4:], uint32(size))
	if s.sign == nil {
		return chunk, nil
	}
	signature, err := s.sign(chunk)
	if chunk = append(chunk, signature...); err != nil || s.encrypt == nil {
		return chunk, err
	}
	secret, err := s.encrypt(chunk[header:])
	return append(chunk[:header], secret...), err
}

// An opener undoes the work of the server's sealer.
type opener struct {
	signatureSize, cipherBlock int
	verify                     func(signed, signature []byte) bool
	decrypt                    func([]byte) ([]byte, error)
}

// open returns what follows the header. It overwrites the chunk.
func (o opener) open(chunk []byte, header int) ([]byte, error) {
	if o.verify == nil {
		return chunk[header:], nil
	}
	if o.decrypt != nil {
		if (len(chunk)-header)%o.cipherBlock != 0 {
			return nil, errForged
		}
		plain, err := o.decrypt(chunk[header:])
		if err != nil {
			return nil, errForged
		}
		chunk = append(chunk[:header], plain...)
	}
	end := len(chunk) - o.signatureSize
	if end < header || !o.verify(chunk[:end], chunk[end:]) {
		return nil, errForged
	}
	if o.decrypt != nil {
		countSize, padding := paddingCountSize(o.cipherBlock), int(chunk[end-1])
		if countSize == 2 {
			padding = padding<<8 | int(chunk[end-2])
		}
		if end -= countSize + padding; end < header {
			return nil, errMalformed
		}
	}
	return chunk[header:end], nil
}
