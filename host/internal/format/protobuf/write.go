package protobuf

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/registry"
)

type writer struct {
	// schema and message are the schema file's, or else the subject's once that is known.
	schema  *schema
	message protoreflect.MessageDescriptor

	registry      *registry.Client[*schema]
	subject, name string
	// prefix begins every message. With a registry, it is nil until the schema's id is known.
	prefix []byte
	buf    []byte
}

func newEncoder(out format.Output) (e format.Encoder, err error) {
	w := &writer{
		subject: cmp.Or(out.Format.Text("schema_registry.subject"), out.Subject), name: out.Format.Text("message"),
	}
	if w.schema, w.message, err = load(out.Format); err != nil {
		return e, err
	}
	if w.registry, err = registry.New(language, out.Format, out.CacheDir); err != nil {
		return e, err
	}
	if w.registry != nil && w.subject == "" {
		return e, registry.ErrNoSubject
	}
	file := func([]byte) (format.AppendFunc, error) { return w.appendDelimited, nil }
	return format.Encoder{Message: w.append, File: file}, nil
}

func (w *writer) append(ctx context.Context, dst, doc []byte) ([]byte, error) {
	if w.registry != nil && w.prefix == nil {
		if err := w.resolve(ctx); err != nil {
			return dst, err
		}
	}
	m := dynamicpb.NewMessage(w.message)
	if err := (protojson.UnmarshalOptions{Resolver: w.schema.types}).Unmarshal(doc, m); err != nil {
		return dst, format.Unfit(fmt.Errorf("the record does not fit %s: %w", w.message.FullName(), err))
	}
	out, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(append(dst, w.prefix...), m)
	if err != nil {
		return dst, format.Unfit(err)
	}
	if out == nil {
		out = []byte{} // A record of zeros has no bytes, but is no tombstone.
	}
	return out, nil
}

func (w *writer) appendDelimited(ctx context.Context, dst, doc []byte) (_ []byte, err error) {
	if w.buf, err = w.append(ctx, w.buf[:0], doc); err != nil {
		return dst, err
	}
	return protowire.AppendBytes(dst, w.buf), nil
}

// resolve settles the schema and its id for the rest of the run.
func (w *writer) resolve(ctx context.Context) error {
	if w.schema != nil {
		parts, err := parts(w.message.ParentFile())
		if err != nil {
			return err
		}
		prefix, err := w.registry.Register(ctx, w.subject, parts...)
		if err == nil {
			w.prefix = appendPlace(prefix, w.message)
		}
		return err
	}
	s, prefix, err := w.registry.Latest(ctx, w.subject)
	if err != nil {
		return err
	}
	// The framing can only name a type in the subject's own file.
	s.files = s.files[len(s.files)-1:]
	if w.message, err = s.message(w.name); err != nil {
		return fmt.Errorf("the schema of subject %q: %w", w.subject, err)
	}
	w.schema, w.prefix = s, appendPlace(prefix, w.message)
	return nil
}
