package benthos_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/wiring"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// A stock component has no descriptor, so these tests make one. Its only option is the node's table, in TOML.
var tableSpec = service.NewConfigSpec().Field(service.NewStringField("table"))

func table(format string, args ...any) string {
	return "table: " + strconv.Quote(fmt.Sprintf(format, args...))
}

// layerOf parses one node. The graph around it doesn't matter here.
func layerOf(header string, conf *service.ParsedConfig, env connector.Env) (*benthos.Layer, *pipeline.Pipeline) {
	text, _ := conf.FieldString("table")
	registry := wiring.Connectors()
	p, _ := registry.Parser(os.LookupEnv).Parse(env.Path("p.toml"), []byte(header+"\n"+text))
	return benthos.New(p, benthos.Options{Connectors: registry, Log: env.Log}), p
}

func stockInput(name string) connector.Input {
	return connector.Input{
		Name: name, Spec: tableSpec, Capabilities: wiring.Connectors().Capabilities(connector.KindInput, name),
		New: func(conf *service.ParsedConfig, env connector.Env) (stream.Input, error) {
			layer, p := layerOf("[input.a]", conf, env)
			p.Inputs[0].Format = env.Format
			in, problems := layer.Input(p.Inputs[0])
			return in, problems.Err()
		},
	}
}

func TestSocketInputConforms(t *testing.T) {
	connectortest.TestInput(t, stockInput("socket"), func(s *connectortest.Source) {
		listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))(s)
		context.AfterFunc(s.Ctx, func() { listener.Close() })
		s.Link = rig.StartProxy(s, listener.Addr().String())
		s.Options = table("socket = { network = 'tcp', address = '%s' }", s.Link.Addr)
		// The newest connection is the input's, once there is one that has not ended.
		var conn net.Conn
		s.Disconnected = func() error { conn = nil; return nil }
		s.Send = func(payloads []string) (err error) {
			for conn == nil {
				if conn, err = listener.Accept(); err != nil {
					return err
				}
				accepted := conn
				context.AfterFunc(s.Ctx, func() { accepted.Close() })
				_ = conn.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
				if _, err := conn.Read(make([]byte, 1)); !os.IsTimeout(err) {
					conn = nil
				}
			}
			text := strings.Join(payloads, "\n") + "\n"
			if _, err = io.WriteString(conn, text); len(text) > bufio.MaxScanTokenSize {
				conn, err = nil, nil // The input hangs up on so long a line.
			}
			return err
		}
	})
}

// No stock input has a sender that waits for acknowledgements, but one that holds others passes them on.
func TestBrokerInputConforms(t *testing.T) {
	broker := stockInput("broker")
	broker.Capabilities = wiring.Connectors().Capabilities(connector.KindInput, "http_server")
	connectortest.TestInput(t, broker, func(s *connectortest.Source) {
		addr := must.Get(rig.FreeAddr())(s)
		s.Link = rig.StartProxy(s, addr)
		s.Options = table("broker.inputs = [{ http_server = { timeout = '1m', address = '%s' } }]", addr)
		s.Send = func(payloads []string) error { return rig.Post(s.Ctx, "http://"+s.Link.Addr+"/post", payloads) }
	})
}

func TestHTTPClientOutputConforms(t *testing.T) {
	client := connector.Output{
		Name: "http_client", Spec: tableSpec,
		Capabilities: wiring.Connectors().Capabilities(connector.KindOutput, "http_client"),
		New: func(conf *service.ParsedConfig, env connector.Env) (stream.Output, error) {
			layer, p := layerOf("[output.a]", conf, env)
			out, problems := layer.Output(p.Outputs[0])
			return out, problems.Err()
		},
	}
	connectortest.TestOutput(t, client, func(s *connectortest.Sink) {
		var received rig.Capture
		s.Unfit = `"unfit"`
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, err := io.ReadAll(r.Body); err != nil || string(body) == s.Unfit {
				w.WriteHeader(http.StatusBadRequest)
			} else {
				fmt.Fprintln(&received, string(body))
			}
		}))
		// The output leaves its idle connection, and so two goroutines, in the process's pool until the server hangs
		// up.
		server.Config.IdleTimeout = time.Second
		server.Start()
		s.Cleanup(server.Close)
		s.Link = rig.StartProxy(s, server.Listener.Addr().String())
		s.Options = table("http_client = { url = 'http://%s', retry_period = '10ms', drop_on = [400] }", s.Link.Addr)
		s.Received = func() []string { return strings.Fields(received.String()) }
	})
}
