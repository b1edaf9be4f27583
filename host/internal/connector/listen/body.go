package listen

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"context"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

func (in *inbox) tooLarge(what string) *refusal {
	return &refusal{http.StatusRequestEntityTooLarge,
		fmt.Sprintf("%s has more than %s; send less, or raise the input's max_size",
			what, pipeline.FormatSize(in.maxSize))}
}

func unreadable(err error) *refusal {
	return &refusal{http.StatusBadRequest, fmt.Sprintf("the body cannot be read: %.200v", err)}
}

// readWhole reads a body or a websocket message, whose size is -1 if it is unknown. It waits for room until ctx ends.
// The caller must free that room, also after a refusal.
func (in *inbox) readWhole(ctx context.Context, src io.Reader, size int64) (body []byte, room int64, _ *refusal) {
	body, err := io.ReadAll(io.LimitReader(src, min(smallSize, in.maxSize)+1))
	if err == nil && len(body) > smallSize && int64(len(body)) <= in.maxSize {
		if size < 0 {
			size = in.maxSize
		}
		if in.room.Acquire(ctx, size) != nil {
			return nil, 0, busy
		}
		room = size
		body, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(body), src), size+1))
	}
	switch {
	case int64(len(body)) > in.maxSize:
		return nil, room, in.tooLarge("the body")
	case err != nil:
		return nil, room, unreadable(err)
	}
	if spare := room - int64(len(body)); spare > 0 {
		in.room.Release(spare)
		room -= spare
	}
	return body, room, nil
}

// split returns the payloads in a body: its parts, or else itself.
func (in *inbox) split(header http.Header, body []byte) (payloads [][]byte, _ *refusal) {
	if unpackedSize(header.Get("Content-Encoding"), body, in.maxSize+1) > in.maxSize {
		return nil, in.tooLarge("when unpacked, the body")
	}
	media, params, err := mime.ParseMediaType(cmp.Or(header.Get("Content-Type"), "application/octet-stream"))
	if err != nil {
		return nil, unreadable(err)
	}
	if !strings.HasPrefix(media, "multipart/") {
		return [][]byte{body}, nil
	}
	for parts := multipart.NewReader(bytes.NewReader(body), params["boundary"]); len(payloads) <= stream.MaxMessages; {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a body that is cut short.
			return payloads, nil
		}
		var payload []byte
		if err == nil {
			payload, err = io.ReadAll(part)
		}
		if err != nil {
			return nil, unreadable(err)
		}
		payloads = append(payloads, payload)
	}
	return nil, &refusal{http.StatusRequestEntityTooLarge,
		fmt.Sprintf("the body has more than %d parts; send fewer", stream.MaxMessages)}
}

// unpackedSize counts up to limit, and keeps nothing. Unpacking the body, and any fault in it, is left to the pipeline.
func unpackedSize(encoding string, body []byte, limit int64) (size int64) {
	var unpacked io.Reader
	var err error
	switch strings.ToLower(encoding) {
	case "gzip", "x-gzip":
		unpacked, err = gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		unpacked, err = zlib.NewReader(bytes.NewReader(body))
	default:
		return 0
	}
	if err == nil {
		size, _ = io.CopyN(io.Discard, unpacked, limit)
	}
	return size
}
