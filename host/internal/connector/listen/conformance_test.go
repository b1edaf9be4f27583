package listen

import (
	"io"
	"net"
	"strings"
	"testing"

	_ "github.com/redpanda-data/benthos/v4/public/components/pure" // The scanners.

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestHTTPServerInputConforms(t *testing.T) {
	connectortest.TestInput(t, HTTP(), func(s *connectortest.Source) {
		addr := must.Get(rig.FreeAddr())(s)
		s.Options, s.Link = "{timeout: 1m, address: '"+addr+"'}", rig.StartProxy(s, addr)
		s.Send = func(payloads []string) error { return rig.Post(s.Ctx, "http://"+s.Link.Addr+"/post", payloads) }
	})
}

func TestSocketServerInputConforms(t *testing.T) {
	connectortest.TestInput(t, Socket(), func(s *connectortest.Source) {
		addr := must.Get(rig.FreeAddr())(s)
		s.Options, s.Link = "{network: tcp, address: '"+addr+"'}", rig.StartProxy(s, addr)
		s.Send = func(payloads []string) error {
			conn, err := net.Dial("tcp", s.Link.Addr)
			if err != nil {
				return err
			}
			defer conn.Close()
			// The input hangs up on an oversized message, and the suite finds out what else fails to arrive.
			_, _ = io.WriteString(conn, strings.Join(payloads, "\n")+"\n")
			_ = conn.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, conn)
			return nil
		}
	})
}
