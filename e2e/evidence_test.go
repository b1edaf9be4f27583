package e2e

import (
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestRecordsOutliveACommandThatFails(t *testing.T) {
	s := newSite(t)
	s.write("plant/in.jsonl", asLines(numbers(1, 80)))
	s.write("plant/p.toml", `
[input.rows]
file = { paths = ["in.jsonl"] }

[output.db]
from = ["rows"]
subprocess = { name = "sh", args = ["-c", 'rows=$(cat); ls up && echo "$rows" >>table'] }
`)
	p := s.start("run", "--state", "state", "plant/p.toml").says("cannot deliver", "its standard error: ls:")
	p.Kill()
	s.write("plant/up", "")
	s.run(0, "run", "--state", "state", "plant/p.toml")
	sameLines(t, lines(s.read("plant/table")), numbers(1, 80))
}

func TestASocketOutputRunsOnlyOnceItsLossIsAccepted(t *testing.T) {
	s := newSite(t)
	peer, err := net.ListenPacket("udp", "127.0.0.1:0")
	s.must(err)
	defer peer.Close()
	socket := `socket = { network = "udp", address = "` + peer.LocalAddr().String() + `" }`
	text := "[input.in]\nstdin = {}\n[output.out]\nfrom = [\"in\"]\n" + socket + "\n"
	s.write("p.toml", text)
	s.stdin = asLines(numbers(1, 1))
	s.run(2, "check", "p.toml").says("p.toml:5: output.out.socket: ")
	refusal := s.run(2, "run", "p.toml").Stderr.String()

	s.write("p.toml", text+regexp.MustCompile(`add (.*) to \[output\.out\]`).FindStringSubmatch(refusal)[1])
	s.run(0, "run", "p.toml")
	s.run(0, "simulate", "--count", "1", "--set", socket)
	buffer := make([]byte, 4096)
	for _, want := range []string{`{"n":1}`, "\n", `"index":0`} {
		n, _, err := peer.ReadFrom(buffer)
		if s.must(err); !strings.Contains(string(buffer[:n]), want) {
			t.Errorf("got %s", buffer[:n])
		}
	}
}

func TestABacklogGetsThroughACommandThatIsTooSlowForAllOfIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("in.jsonl", asLines(numbers(10, 49)))
	s.write("p.toml", `
input.rows.file.paths = ["in.jsonl"]
output.db.from = ["rows"]
output.db.subprocess.name = "sh"
output.db.subprocess.args = ["-c", 'while read -r row; do sleep 0.05; echo "$row" >>table; done']
output.db.subprocess.timeout = "1s"
`)
	s.run(0, "run", "p.toml").says("killed after 1s")
	sameLines(t, slices.Compact(slices.Sorted(slices.Values(lines(s.read("table"))))), numbers(10, 49))
}
