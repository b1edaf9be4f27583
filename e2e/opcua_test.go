package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// A new user's way: browse, paste, trust, peek and run. Then the gateway loses power.
func TestFromBrowsingAnOPCUAServerToWindows(t *testing.T) {
	t.Parallel()
	server := rig.StartOPCUA(t, rig.OPCUAOptions{
		Policies: []string{"Basic256Sha256_SignAndEncrypt"}, ChecksClients: true,
		Setup: `await put("Oven.Target", 180, age=90 * 86400); await put("Oven.Temp", 0)`,
	})
	s, trust := newSite(t), server.Fingerprint()
	s.run(1, "browse", server.URL(), "--state", "state").says("--trust " + trust)
	s.run(1, "browse", server.URL(), "--state", "state", "--trust", trust).says("state/opcua-client.der")
	s.must(server.Admit("clients", []byte(s.read("state/opcua-client.der"))))
	tags := s.run(0, "browse", server.URL(), "--state", "state", "--trust", trust).Stdout.String()

	s.write("p.toml", fmt.Sprintf(`
[input.oven.opcua]
url = %q
trust = [%q]
%s
[actor.counts]
from = ["oven"]
use = "window"
params = { size = "1s", aggregates = { n = "count()" } }

[output.readings]
from = ["oven"]
file = { path = "readings.jsonl" }

[output.late]
from = ["counts.late"]
file = { path = "late.jsonl" }

[output.windows]
from = ["counts"]
drop = {}
`, server.URL(), trust, tags))
	must.Contain(t, s.run(0, "peek", "p.toml", "oven", "-n", "2", "--state", "state").Stdout.String(),
		`"tag":"Oven.Target"`, `"value":180,"quality":"good"`)

	for value := 1; value <= 3; value++ {
		must.Get(server.Do(fmt.Sprintf(`await put("Oven.Temp", %d)`, value)))(t)
		p := s.start("run", "p.toml", "--state", "state")
		p.until("the change is written", func() bool {
			written, _ := os.ReadFile(s.path("readings.jsonl"))
			return strings.Contains(string(written), fmt.Sprintf(`"value":%d,`, value))
		})
		p.Kill()
	}
	readings := s.read("readings.jsonl")
	must.Equal(t, strings.Count(readings, "Oven.Target"), 1)
	must.Equal(t, strings.Count(readings, `"value":null,"quality":"bad"`), 2)
	late, _ := os.ReadFile(s.path("late.jsonl"))
	must.Equal(t, string(late), "")
}

func TestAWrongNodeIDIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.printing(`[input.in.opcua]
url = "opc.tcp://127.0.0.1:4840"
tags = [
  { name = "temp", node = "ns=2;s=Oven.Temp" },
  { name = "door", node = "ns=2;Oven.Door" },
]`)
	s.run(2, "check", "p.toml").says("p.toml:6:", `"ns=2;Oven.Door" is no node id`)
}

func TestAMeshNeedsOneOPCUACertificateForAllMembers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.printing(`opcua = { url = "opc.tcp://127.0.0.1:4840", tags = [{ node = "i=2258" }] }`)
	mesh := must.Get(rig.NewMesh(brume, s.dir, "a", "b", "c"))(t)
	defer mesh.Close()
	s.must(mesh.Write("a", `pipelines = ["p.toml"]`))
	s.run(2, "node", mesh.File("a")).says("p.toml:2:", "set cert_file")
}
