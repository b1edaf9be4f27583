package opcua

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// To send is to change a variable, which starts with the first payload.
func TestOPCUAInputConforms(t *testing.T) {
	t.Parallel()
	server, state := rig.StartOPCUA(t, rig.OPCUAOptions{}), t.TempDir()
	connectortest.TestInput(t, Input(), func(s *connectortest.Source) {
		name := strings.ReplaceAll(rig.UniqueName("n"), "-", "")
		must.Get(server.Do(fmt.Sprintf(`await put(%q, '{"n":0}')`, name)))(s)
		s.Env.StateDir = func() (string, error) { return state, nil }
		s.Link = rig.StartProxy(s, server.Addr)
		s.Options = options(s.Link.Addr, fmt.Sprintf("queue_size: 10000\ntrust: ['%s']", server.Fingerprint()), name)
		s.Send = func(payloads []string) error {
			list, _ := json.Marshal(payloads)
			_, err := server.Do(fmt.Sprintf(`await put(%q, *[p for p in %s if p != '{"n":0}'])`, name, list))
			return err
		}
		s.Number = func(m record.Message) int {
			var got struct{ Value string }
			n := -1
			must.OK(s, json.Unmarshal(m.Payload, &got))
			_, _ = fmt.Sscanf(got.Value, `{"n":%d}`, &n)
			return n
		}
	})
}
