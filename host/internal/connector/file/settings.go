package file

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/formats"
	"github.com/brume-edge/brume/host/internal/format/framing"
)

// settings are a file input's options. Its methods are the same whether the input follows or not.
type settings struct {
	env      connector.Env
	patterns []string
	whole    bool
}

func newInput(o *connector.Options, env connector.Env) (stream.Input, error) {
	s := settings{env: env, patterns: o.Texts("paths"), whole: o.Flag("whole")}
	if len(s.patterns) == 0 {
		o.Fail("paths", "name at least one file")
	}
	for _, pattern := range s.patterns {
		if pattern == "" {
			o.Fail("paths", "a path is empty")
		} else if strings.Contains(pattern, "**") {
			o.Fail("paths", "%q: ** is not supported; write a * for each level of folders", pattern)
		}
	}
	if s.whole && env.Format.Name != record.FormatRaw {
		o.Fail("whole", `set format = "raw" on the input too`)
	}
	if o.Flag("follow") {
		return &follower{tracker: tracker{settings: s, pace: defaultPace}}, nil
	}
	return &input{settings: s}, nil
}

// newFrames returns a reader of a file's content that goes on from its bookmark.
func (in *settings) newFrames(s *source, content io.Reader) (_ *framing.Reader, err error) {
	if isGzip(s.path) && s.bookmark.size > 0 {
		if content, err = gzip.NewReader(bufio.NewReaderSize(content, 64<<10)); err != nil {
			return nil, err
		}
	}
	return framing.NewReader(content, framing.Options{
		Format: formats.ForFile(s.path, in.env.Format),
		ByName: in.env.Format.Name == "",
		Name:   s.name,
		Meta:   record.Meta{connector.LocalHeader("path", s.name)},
		Whole:  in.whole,
		From:   s.bookmark.mark,
	})
}

// deliver moves the file's bookmark past a batch, and returns the batch's delivery without a position.
func (in *settings) deliver(s *source, batch *framing.Batch) stream.Delivery {
	for _, note := range batch.Notes {
		in.env.Log.Warn(note, "path", s.path)
	}
	if len(batch.Messages) > 0 && !in.whole {
		refuseRepeat(&batch.Messages[0], s.bookmark.mark)
	}
	s.bookmark.mark = batch.Mark
	return stream.Delivery{Messages: batch.Messages, Release: batch.Release}
}

func readError(path string, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) {
		return stream.Fatal(
			fmt.Errorf("%s is cut short or damaged (%w); let it be completed, or move it away", path, err))
	}
	return stream.Fatal(fmt.Errorf("%s: %w", path, err))
}
