package web

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"strconv"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

// The values of the option body.
const (
	lines  = "lines"
	array  = "array"
	single = "single"
)

const keyHeader = "Idempotency-Key"

// Output describes the http output.
func Output() connector.Output {
	spec := service.NewConfigSpec().
		Summary("Sends records to a web service, in batches and in order. "+
			"A batch that is sent again has the same records and the same `Idempotency-Key`.").
		Fields(
			service.NewStringField("url").Description("The address, such as `https://example.com/ingest`."),
			service.NewStringEnumField("body", lines, array, single).Default(lines).
				Description("What a request holds: a record on each line, a JSON array of records, or one record."),
			service.NewStringEnumField("method", http.MethodPost, http.MethodPut, http.MethodPatch).
				Default(http.MethodPost).Description("The requests' method."),
			BatchField(),
			service.NewIntListField("refuse_on").Default([]any{http.StatusBadRequest, http.StatusUnprocessableEntity}).
				Description("The statuses with which the server refuses a record for good, which becomes a dead "+
					"letter. After any other but 2xx and 413, the batch is sent again."),
			service.NewStringField("token").Default("").Secret().Description("A bearer token."),
		).
		Fields(ClientFields(Plain)...)
	return connector.Output{
		Name: "http", Spec: spec, New: connector.WithOptions(newOutput),
		Capabilities: connector.Capabilities{
			Delivery: connector.AtLeastOnce, HasPosition: true, Migration: connector.Movable,
		},
	}
}

type output struct {
	Sender
	body string

	resume  stream.Resume
	encoder *encode.Encoder
}

func newOutput(o *connector.Options, env connector.Env) (stream.Output, error) {
	out := &output{body: o.Text("body")}
	spec := formats.Of(env.Format)
	contentType := spec.ContentType
	switch isJSON := spec.Name == record.FormatJSON; {
	case out.body == array && !isJSON:
		o.Fail("body", "an array holds JSON, not %s; remove body or format", spec.Name)
	case out.body == array:
		env.Format.Name = record.FormatJSON // Other text then becomes a JSON string.
	case out.body == lines && isJSON:
		contentType = "application/x-ndjson"
	}
	out.Sender = Sender{
		Client: NewClient(o, env, "Bearer"), Encode: out.encode, MaxBatch: o.Count("max_batch"),
		Refusing: connector.Read(o, o.Conf.FieldIntList, "refuse_on"),
	}
	if out.body == single {
		out.MaxBatch = 1
	}
	for _, status := range out.Refusing {
		if status < 400 || status > 599 {
			o.Fail("refuse_on", "%d is no status of failure; list some from 400 to 599", status)
		}
	}
	out.Method = o.Text("method")
	out.Header.Set("Content-Type", cmp.Or(out.Header.Get("Content-Type"), contentType))
	if err := out.prepare(stream.Resume{}); err != nil {
		return nil, err
	}
	if _, err := out.encoder.File(nil); err != nil && out.body != single {
		o.Fail("body", `records in %s cannot share a request; set body = "single"`, spec.Name)
	}
	return out, nil
}

func (out *output) prepare(resume stream.Resume) (err error) {
	options := out.env.Encoding(resume.CacheDir)
	options.Subject = out.env.Node + "-value"
	out.resume, out.storeEnds = resume, resume.Durable && out.MaxBatch > 1
	out.encoder, err = encode.New(options)
	return err
}

// Open does not connect, since no request is known to be harmless.
func (out *output) Open(_ context.Context, resume stream.Resume) (_ stream.Progress, err error) {
	if out.body != single && resume.Position != nil {
		if out.ends, err = parseEnds(resume.Position); err != nil {
			return stream.Progress{}, stream.Fatal(err)
		}
	}
	return stream.Progress{}, out.prepare(resume)
}

func (out *output) appendID(dst []byte, rec *stream.Outgoing) []byte {
	return rec.AppendID(dst, out.resume.StoreID, out.resume.Name(out.env.Node))
}

func (out *output) encode(ctx context.Context, batch []stream.Outgoing) (r Request, err error) {
	key := string(out.appendID(nil, &batch[0]))
	if out.body == single {
		message, err := out.encoder.Message(ctx, nil, batch[0].Payload, []byte(key))
		if err != nil {
			return r, err
		}
		return Request{1, bytes.Clone(message), http.Header{keyHeader: {key}, stream.IDName: {key}}}, nil
	}
	if r, err = out.encodeLines(ctx, batch); r.Records == 0 {
		return r, err
	}
	if out.body == array { // JSON has line breaks only between the records.
		r.Body = bytes.Join([][]byte{{'['}, bytes.ReplaceAll(r.Body, []byte("\n"), []byte(","))}, nil)
		r.Body[len(r.Body)-1] = ']'
	}
	r.Header = http.Header{keyHeader: {key + "-" + strconv.FormatUint(batch[r.Records-1].Seq, 10)}}
	return r, err
}

// encodeLines makes a body that is like a file, so one of CSV has its header.
func (out *output) encodeLines(ctx context.Context, batch []stream.Outgoing) (r Request, err error) {
	file, err := out.encoder.File(nil)
	if err != nil {
		return r, err
	}
	r.Body = make([]byte, 0, sizeOf(batch))
	var id []byte
	for ; r.Records < len(batch); r.Records++ {
		rec := &batch[r.Records]
		if out.env.IDField != "" {
			id = out.appendID(id[:0], rec)
		}
		if r.Body, err = file.Append(ctx, r.Body, rec.Payload, id); err != nil {
			break
		}
	}
	return r, err
}
