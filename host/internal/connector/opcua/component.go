// Package opcua is an input that reads the variables of an OPC UA server.
package opcua

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/opcua/ua"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/core/tag"
)

// Input describes the opcua input.
func Input() connector.Input {
	text := func(name, help string) *service.ConfigField {
		return service.NewStringField(name).Default("").Description(help)
	}
	return connector.Input{
		Name: "opcua",
		Spec: service.NewConfigSpec().
			Summary("Reads an OPC UA server's variables: a record with `tag`, `time`, "+
				"`value` and `quality` for each change.").
			Fields(
				service.NewStringField("url").Description("The server, such as `opc.tcp://oven:4840`."),
				service.NewObjectListField("tags",
					text("name", "What records call it. The default is its `node`."),
					service.NewStringField("node").
						Description("Its node id, such as `ns=2;s=Oven.Temp` or `nsu=urn:plant;i=7`."),
				).Description("The variables to read, as `brume browse` lists them."),
				service.NewDurationField("every").Default("250ms").
					Description("How often each variable is looked at for a change."),
				service.NewBoolField("poll").Default(false).
					Description("Read the variables at each `every`, in place of a subscription."),
				service.NewIntField("queue_size").Default(256).
					Description("How many changes of each tag the server is asked to hold until Brume fetches them."),
				service.NewStringEnumField("security", "encrypt", "sign", "none").Default("encrypt").
					Description(
						"With `sign`, anyone on the path can read the traffic. With `none`, they can change it."),
				service.NewStringListField("trust").Default([]any{}).
					Description("The SHA-256 fingerprints of the certificates that the server may have."),
				text("trust_file", "A PEM or DER file of certificates that the server may have."),
				text("username", "The user to log in as. The default is to be anonymous."),
				text("password", "That user's password.").Secret(),
				service.NewBoolField("allow_plain_password").Default(false).
					Description("With less `security` than `encrypt`, send the password even if others could read it."),
				text("user_cert_file", "A PEM or DER file of a certificate to log in with."),
				text("user_key_file", "A PEM or DER file of its key, if that is not in the same file."),
				text("cert_file", "A PEM or DER file of the certificate by which the server knows Brume. "+
					"The default is one that Brume makes in the state folder."),
				text("key_file", "A PEM or DER file of its key, if that is not in the same file."),
				service.NewDurationField("timeout").Default("10s").
					Description("How long the server may take to answer."),
			),
		Capabilities: connector.Capabilities{
			Delivery: connector.BestEffort, Migration: connector.Movable, StampsTime: true, Peek: connector.AsItIs,
			UsesHostKey: func(options pipeline.Table) bool {
				return options["security"] != "none" && options["cert_file"] == nil
			},
		},
		New: connector.WithOptions(newInput),
	}
}

// settings are the options that say what to read.
type settings struct {
	tags      []tagSpec
	every     time.Duration
	poll      bool
	queueSize int
}

type tagSpec struct {
	name string
	node ua.NodeID
}

func newInput(o *connector.Options, env connector.Env) (stream.Input, error) {
	s := settings{tags: readTags(o), every: o.Duration("every"), poll: o.Flag("poll"), queueSize: o.Count("queue_size")}
	if s.every < time.Millisecond {
		o.Fail("every", `must be at least "1ms"`)
	}
	if name := env.Format.Name; name != "" && name != record.FormatJSON {
		return nil, fmt.Errorf("opcua makes its own records; remove format = %q", name)
	}
	path := func(option string) string { return env.Path(o.Text(option)) }
	access := Access{
		URL: o.Text("url"), Security: o.Text("security"), Trust: o.Texts("trust"), TrustFile: path("trust_file"),
		Username: o.Text("username"), Password: o.Text("password"), AllowPlainPassword: o.Flag("allow_plain_password"),
		UserCertFile: path("user_cert_file"), UserKeyFile: path("user_key_file"),
		CertFile: path("cert_file"), KeyFile: path("key_file"),
		Timeout: o.Duration("timeout"), StateDir: env.StateDir, Log: env.Log,
	}
	client, err := access.client("brume "+env.Pipeline+"."+env.Node, asOption)
	if err != nil {
		return nil, err
	}
	return &input{settings: s, client: client, env: env}, nil
}

func readTags(o *connector.Options) (tags []tagSpec) {
	list := connector.Read(o, o.Conf.FieldObjectList, "tags")
	if len(list) == 0 || len(list) > tag.MaxTags {
		o.Fail("tags", "must list from 1 to %d variables; `brume browse URL` shows the server's", tag.MaxTags)
	}
	named := map[string]bool{}
	for i, conf := range list {
		item := &connector.Options{Conf: conf}
		written := item.Text("node")
		name := cmp.Or(item.Text("name"), written)
		node, err := ua.ParseNodeID(strings.TrimSpace(written))
		switch at := fmt.Sprintf("tags.%d.", i); {
		case item.Err != nil:
			o.Fail(at+"node", "%w", item.Err)
		case err != nil:
			o.Fail(at+"node", "%q is no node id: %w", written, err)
		case named[name]:
			o.Fail(at+"name", "an earlier tag is also named %q; give each its own name", name)
		case len(name) > maxName:
			o.Fail(at+"name", "has more than %d bytes; give the tag a shorter name", maxName)
		}
		named[name], tags = true, append(tags, tagSpec{name, node})
	}
	return tags
}

// maxName bounds a tag's name, which is part of a key in the store.
const maxName = 1024
