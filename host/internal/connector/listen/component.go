package listen

import (
	"net/http"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
)

// HTTP describes the http_server input.
func HTTP() connector.Input {
	text := func(name, fallback, help string) *service.ConfigField {
		return service.NewStringField(name).Default(fallback).Description(help)
	}
	spec := service.NewConfigSpec().
		Summary("Takes a message from each HTTP request, or from each of its parts, and answers 200 after the commit.").
		Fields(
			service.NewStringField("address").Description("Where to listen, such as `127.0.0.1:4195`."),
			text("path", "/post",
				"`{name}` matches one level, which becomes metadata. A path that ends in `/` matches all below it."),
			text("ws_path", "/post/ws", "The path for websockets, whose messages get no answer. Empty turns them off."),
			text("ws_welcome_message", "", "Sent to each new websocket."),
			service.NewStringListField("allowed_verbs").Default([]any{http.MethodPost}).
				Description("The methods that `path` takes."),
			text("token", "", "Senders must give the header `Authorization: Bearer TOKEN`.").Secret(),
			anonymousField("a `token`"),
			service.NewDurationField("timeout").Default("5s").
				Description("How long a request waits for room, and then for its commit."),
			connectionsField(),
			text("cert_file", "", "A PEM file of the certificate and its chain, for HTTPS."),
			text("key_file", "", "A PEM file of its key."),
			service.NewObjectField("cors",
				service.NewBoolField("enabled").Default(false).Description("Lets the pages of `allowed_origins` send."),
				service.NewStringListField("allowed_origins").Default([]any{}).
					Description("Such as `https://example.com`, or `*`."),
			).Description("Without this, a browser may send nothing for a page of another site."),
			// Benthos's, which have no effect without its resources and its sync_response.
			service.NewStringField("ws_rate_limit_message").Optional().Deprecated(),
			service.NewAnyField("sync_response").Optional().Deprecated(),
		)
	return connector.Input{
		Name: "http_server", Spec: spec, New: connector.WithOptions(newHTTP),
		Capabilities: connector.Capabilities{
			Delivery: connector.AtLeastOnce, Migration: connector.Movable, Peek: connector.AsItIs,
		},
	}
}

// Socket describes the socket_server input.
func Socket() connector.Input {
	// The bound on a line is max_size, as it is for every scanner.
	lines := map[string]any{"lines": map[string]any{"max_buffer_size": 1<<31 - 1}}
	spec := service.NewConfigSpec().
		Summary("Takes messages from the connections or datagrams that come to an address. "+
			"Nothing is acknowledged, so what a stop or a crash interrupts is lost.").
		Fields(
			service.NewStringEnumField("network", "unix", "tcp", "udp", "tls").Description("The kind of socket."),
			service.NewStringField("address").Description("Where to listen: `host:port`, or a path for `unix`."),
			anonymousField("`tls.client_cas_file`"),
			connectionsField(),
			serverTLSField(),
			service.NewScannerField("scanner").Default(lines).
				Description("Cuts a connection's bytes, or one datagram, into messages. Default: a message a line."),
			// Benthos's. The first two are the older form of scanner, and the others have no effect in Brume.
			service.NewStringField("codec").Optional().Deprecated(),
			service.NewIntField("max_buffer").Optional().Deprecated(),
			service.NewStringField("address_cache").Optional().Deprecated(),
			service.NewBoolField("auto_replay_nacks").Optional().Deprecated(),
		)
	return connector.Input{
		Name: "socket_server", Spec: spec, New: connector.WithOptions(newSocket),
		Capabilities: connector.Capabilities{
			Migration: connector.Movable, Roles: map[string]connector.Role{"address": connector.Socket},
			Peek: connector.AsItIs,
		},
	}
}
