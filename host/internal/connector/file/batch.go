package file

import (
	"context"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

// maxIdleBuffer bounds the memory that an output holds between writes.
const maxIdleBuffer = 4 << 20

// A batcher encodes the records of one write.
type batcher struct {
	env    connector.Env
	resume stream.Resume
	file   *encode.File
	// lines is true if the format is lines of text.
	lines bool

	// bytes holds the records, and ends the offset after each.
	bytes []byte
	ends  []int
	id    []byte
}

func newEncoder(env connector.Env, cacheDir string) (*encode.Encoder, error) {
	return encode.New(encode.Options{
		Format: env.Format, Fields: env.Fields, IDField: env.IDField, CacheDir: cacheDir, Subject: env.Node + "-value",
	})
}

// begin prepares to add to a file that starts with head.
func (b *batcher) begin(encoder *encode.Encoder, resume stream.Resume, head []byte) (err error) {
	b.resume, b.lines = resume, encoder.Lines()
	b.file, err = encoder.File(head)
	return err
}

// encode stops at the first record that fails, and returns why.
func (b *batcher) encode(ctx context.Context, records []stream.Outgoing) (err error) {
	if b.bytes, b.ends = b.bytes[:0], b.ends[:0]; cap(b.bytes) > maxIdleBuffer {
		b.bytes = nil
	}
	for i := range records {
		r := &records[i]
		if b.env.IDField != "" {
			b.id = r.AppendID(b.id[:0], b.resume.StoreID, b.resume.Name(b.env.Node))
		}
		if b.bytes, err = b.file.Append(ctx, b.bytes, r.Payload, b.id); encode.IsUnfit(err) {
			return &stream.Refusal{Seq: r.Seq, Cause: err}
		} else if err != nil {
			return err
		}
		b.ends = append(b.ends, len(b.bytes))
	}
	return nil
}
