package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

func TestImportIsAllOrNothing(t *testing.T) {
	s := newKeptSite(t)
	s.state(0, "export", "old.savepoint")
	old := s.read("old.savepoint")
	s.resume(0).prints(keyB)
	now := s.state(0, "export", "-").Stdout.String()

	s.state(2, "import", "old.savepoint").says("has data; add --replace")
	for why, bad := range map[string]string{
		"cut short": old[:len(old)-40], "damaged": old[:60] + "\xff" + old[61:], "not a savepoint": keptPipeline,
	} {
		s.write("bad.savepoint", bad)
		s.state(1, "import", "--replace", "bad.savepoint").says(why)
		s.run(1, "state", "import", "p.toml", "bad.savepoint").says(why)
	}
	s.run(1, "state", "p.toml").says("there is no store")

	pipe, feed, err := os.Pipe()
	s.must(err)
	defer pipe.Close()
	defer feed.Close()
	cmd := s.command(brume, "state", "import", "--replace", "--state", keptDir, "p.toml", "-")
	cmd.Stdin = pipe
	importing := s.launch(cmd)
	_, err = io.WriteString(feed, old[:len(old)-1])
	s.must(err)
	importing.until("the new store", func() bool { return s.read(keptDir+"/p/state.db.new/1.log") != "" })
	importing.Kill()
	if s.state(0, "export", "-").Stdout.String() != now {
		t.Fatal("the store has changed")
	}

	s.stdin = old
	s.state(0, "import", "--replace", "-")
	s.resume(0).prints(keyB)
	// A restore sends again what was sent after the export.
	sameLines(t, lines(s.read("uplink/out.jsonl")), []string{keyA, keyB, keyA, keyB})
}

// Each step would lose records if a node came to the brokers under the wrong identity.
func TestImportRenameAndDropLoseNothingAtTheBrokers(t *testing.T) {
	t.Parallel()
	s := keptSite{newSite(t)}
	m := s.mosquitto(rig.MosquittoOptions{})
	k, topic := s.kafka(rig.KafkaOptions{}, 1)
	s.write("p.toml", fmt.Sprintf(`
[input.sensors]
mqtt = { urls = ["${MQTT}"], topics = ["plant"] }

[output.cloud]
from = ["sensors"]
kafka = { seed_brokers = [%q], topic = %q }
`, k.Addrs[0], topic))
	m.start("plant", "run", "--state", keptDir, "p.toml").stop()

	sent := 0
	// carries publishes while Brume is down, and returns the brume_id with which that arrives.
	carries := func() string {
		t.Helper()
		sent++
		m.pub("plant", numbers(sent, sent))
		p := s.start("run", "--state", keptDir, "p.toml")
		records, err := k.Await(topic, sent)
		p.stop().neverSaid("no longer has this output's mark")
		s.must(err)
		headers := records[sent-1].Headers
		return string(headers[len(headers)-1].Value)
	}
	first := carries()
	s.state(0, "export", "p.savepoint")
	s.state(0, "import", "--replace", "--as", "move", "p.savepoint")
	s.edit("sensors", "probes", "cloud", "sky")
	s.state(0, "rename", "sensors", "probes")
	s.state(0, "rename", "cloud", "sky")
	second := carries()
	if !strings.HasSuffix(first, "-cloud-1") || !strings.HasSuffix(second, "-cloud-2") {
		t.Errorf("after a move and a rename, %s is followed by %s", first, second)
	}

	s.edit("sky", "cloud") // A new output under a name that has been used.
	ids := map[string]bool{first: true, second: true, carries(): true}
	s.state(0, "drop", "cloud")
	ids[carries()] = true
	s.edit("probes", "sensors")
	for range 2 {
		s.state(0, "import", "--replace", "p.savepoint")
		ids[carries()] = true
	}
	if sameLines(t, s.committedValues(k, topic), numbers(1, sent)); len(ids) != sent {
		t.Errorf("%d records have the ids %v", sent, ids)
	}
}
