// Package influxdb holds the output that writes points to InfluxDB, in line protocol.
package influxdb

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/web"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format"
)

// The values of the option same_time.
const (
	keep    = "keep"
	replace = "replace"
)

// Output describes the influxdb output.
func Output() connector.Output {
	text := func(name, help string) *service.ConfigField {
		return service.NewStringField(name).Default("").Description(help)
	}
	spec := service.NewConfigSpec().
		Summary("Writes each record to InfluxDB as a point at its event time, so that a repeat overwrites itself.").
		Fields(
			service.NewStringField("url").Description("The server, such as `http://localhost:8086`."),
			text("database", "The database, for version 1. It must exist."),
			text("retention_policy", "One of that database's, if not its default."),
			text("org", "The organization, for version 2."),
			text("bucket", "The bucket, for version 2 and later. It must exist."),
			text("token", "An API token that may write to it.").Secret(),
			text("measurement", "The measurement, in which `{field}` stands for a field. Default: the output's name."),
			service.NewStringListField("tags").Default([]any{keyTag}).
				Description("The fields that become tags. `key` is the record's key, unless it has such a field."),
			service.NewStringListField("integers").Default([]any{}).
				Description("The fields to store as integers. Other numbers are floats, so that 21 and 21.5 both fit."),
			service.NewStringEnumField("same_time", keep, replace).Default(keep).
				Description("What to do with a point that has the tags and time of an earlier one: "+
					"keep both, by moving it some nanoseconds, or let it replace the other."),
			web.BatchField(),
		).
		Fields(web.ClientFields(web.Gzip)...)
	return connector.Output{
		Name: "influxdb", Spec: spec, New: connector.WithOptions(newOutput),
		Capabilities: connector.Capabilities{
			Delivery: connector.ExactlyOnce, HasPosition: true, Migration: connector.Movable,
		},
	}
}

type output struct {
	web.Sender
	env    connector.Env
	points *pointWriter
	resume stream.Resume
	// keepAll says that no point may replace another. taken is then set by the first Open.
	keepAll bool
	taken   *taken
	warned  bool
}

func newOutput(o *connector.Options, env connector.Env) (stream.Output, error) {
	out := &output{env: env, keepAll: o.Text("same_time") == keep}
	out.Sender = web.Sender{
		Client: web.NewClient(o, env, "Token"), Encode: out.encode, MaxBatch: o.Count("max_batch"),
		Refusing: []int{http.StatusBadRequest, http.StatusUnprocessableEntity},
	}
	out.Header.Set("Content-Type", "text/plain; charset=utf-8")
	out.readTarget(o)
	var err error
	out.points, err = newPointWriter(o, env)
	return out, err
}

// readTarget completes the URL for one version's API. Both take times in nanoseconds by default.
func (out *output) readTarget(o *connector.Options) {
	path, query := "write", out.URL.Query()
	set := func(name, value string) {
		if value != "" {
			query.Set(name, value)
		}
	}
	switch database, policy, org, bucket := o.Text("database"), o.Text("retention_policy"), o.Text("org"),
		o.Text("bucket"); {
	case strings.HasSuffix(out.URL.Path, "/write") || query.Has("precision"):
		o.Fail("url", "give only the server, as in http://localhost:8086")
	case database == "" && bucket == "":
		o.Fail("url", "set database too for version 1, or org, bucket and token for version 2 and later")
	case bucket != "" && database+policy != "", bucket == "" && org != "":
		o.Fail("url", "database and retention_policy are for version 1, and org and bucket for later ones; "+
			"keep one pair")
	case bucket != "":
		path = "api/v2/write"
		set("org", org)
		set("bucket", bucket)
		set("precision", "ns")
	default:
		set("db", database)
		set("rp", policy)
	}
	out.URL = out.URL.JoinPath(path)
	out.URL.RawQuery = query.Encode()
}

func (out *output) Open(_ context.Context, resume stream.Resume) (_ stream.Progress, err error) {
	if out.resume = resume; out.keepAll && out.taken == nil {
		if out.taken, err = parseTaken(resume.Position); err != nil {
			return stream.Progress{}, stream.Fatal(err)
		}
	}
	return stream.Progress{}, nil
}

func (out *output) Write(ctx context.Context, records []stream.Outgoing) (stream.Progress, error) {
	progress, err := out.Sender.Write(ctx, records)
	if out.keepAll && len(records) > 0 {
		through := max(progress.Through, records[0].Seq-1)
		if refusal, refused := errors.AsType[*stream.Refusal](err); refused {
			through = refusal.Seq // Its time stays taken, since later points may have been sent around it.
		}
		out.taken.rewind(through)
		progress.Position = out.taken.position()
	}
	return progress, err
}

func (out *output) encode(ctx context.Context, batch []stream.Outgoing) (r web.Request, err error) {
	if out.keepAll {
		out.taken.rewind(batch[0].Seq - 1)
	}
	var id []byte
	for ; r.Records < len(batch); r.Records++ {
		rec := &batch[r.Records]
		if out.env.IDField != "" {
			id = rec.AppendID(id[:0], out.resume.StoreID, out.resume.Name(out.env.Node))
		}
		var p point
		if p, err = out.points.point(ctx, rec, id); err != nil {
			err = format.Unfit(err)
			break
		}
		r.Body = p.append(r.Body, out.timeOf(p, rec))
	}
	if out.keepAll && out.taken.reachFurther() && out.resume.Durable {
		return web.Request{}, stream.ErrStoreFirst
	}
	return r, err
}

func (out *output) timeOf(p point, rec *stream.Outgoing) int64 {
	if !out.keepAll {
		return rec.Time
	}
	at := out.taken.take(p.series, rec.Time, rec.Seq)
	if at != rec.Time && !out.warned {
		out.warned = true
		out.env.Log.Warn(
			"points have the same tags and time, so later ones are moved by nanoseconds to keep them all; "+
				"if a field tells them apart, add it to tags", "series", string(p.series))
	}
	return at
}
