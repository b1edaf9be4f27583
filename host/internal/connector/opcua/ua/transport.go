package ua

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
)

const (
	// minChunk is the least that Part 6 lets a server offer.
	minChunk, maxChunk = 8192, 65535
	// maxMessage bounds an answer, and maxJSON what its arrays may become.
	maxMessage, maxJSON = 16 << 20, 64 << 20
)

var (
	errTooLarge = fmt.Errorf("an answer of the server is larger than %d MiB, or %d MiB as JSON",
		maxMessage>>20, maxJSON>>20)
	errClosed = errors.New("the server closed the connection")
)

// Address returns the host and port of a server's URL.
func Address(serverURL string) (string, error) {
	u, err := url.Parse(serverURL)
	if err != nil || u.Scheme != "opc.tcp" || u.Hostname() == "" {
		return "", errors.New(`must be like "opc.tcp://oven:4840"`)
	}
	if u.User != nil {
		return "", errors.New("must hold no login, since it is sent in the clear; give a username and a password")
	}
	port := cmp.Or(u.Port(), "4840")
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", errors.New("must have a port from 1 to 65535")
	}
	return net.JoinHostPort(u.Hostname(), port), nil
}

// A transport carries chunks, by the connection protocol of Part 6, 7.1.
type transport struct {
	net.Conn
	// sendSize is the largest chunk that the server takes.
	sendSize int
	buffer   [maxChunk]byte
}

// newChunk starts one whose size is yet to be filled in.
func newChunk(kind string) writer { return writer(kind).u32(0) }

func (t *transport) hello(serverURL string) error {
	const version, anyChunkCount = 0, 0
	hello := newChunk("HELF").u32(version).u32(maxChunk).u32(maxChunk).u32(maxMessage).
		u32(anyChunkCount).text(serverURL)
	if err := t.write(sealer{}, hello, 0); err != nil {
		return err
	}
	chunk, err := t.read("ACK")
	if err != nil {
		return err
	}
	r := reader{rest: chunk}
	r.take(12) // The header and the version.
	if t.sendSize = int(min(r.u32(), maxChunk)); t.sendSize < minChunk {
		return errMalformed
	}
	return nil
}

func (t *transport) write(s sealer, chunk []byte, header int) error {
	chunk, err := s.seal(chunk, header)
	if err == nil {
		_, err = t.Write(chunk)
	}
	return err
}

// read returns the next chunk, which must be of that kind, and is valid until the next call.
func (t *transport) read(kind string) ([]byte, error) {
	header := t.buffer[:8]
	if err := t.fill(header); err != nil {
		return nil, err
	}
	got, size := string(header[:3]), binary.LittleEndian.Uint32(header[4:])
	if got != kind && got != "ERR" || size < 8 || size > maxChunk {
		if kind == "ACK" {
			return nil, errors.New("what answers there is no OPC UA server; check the port")
		}
		return nil, errMalformed
	}
	chunk := t.buffer[:size]
	if err := t.fill(chunk[8:]); err != nil {
		return nil, err
	}
	if got == "ERR" {
		return nil, readFailure(chunk[8:])
	}
	return chunk, nil
}

func (t *transport) fill(part []byte) error {
	_, err := io.ReadFull(t, part)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errClosed
	}
	return err
}

// readFailure reads why the server gave up a connection or a message.
func readFailure(body []byte) error {
	r := reader{rest: body}
	status, reason := r.status(), r.bytes()
	switch {
	case !status.IsBad(): // Some servers lay this message out in a way of their own.
		return errClosed
	case len(reason) == 0:
		return status
	}
	return fmt.Errorf("%w: %.200q", status, reason)
}
