package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// The first release wrote both golden files here. It ran the actor of kafka.toml, which pairs each reading of a key
// with the one before, over the readings 1 and 2. So reading 3 must give one result, and that must be this.
const thirdPair = `"from":2,"to":3}`

// The archive has the state folders of two members, and with them the pipeline, from readings.jsonl to stdout.
func TestGoldenMeshCarriesOn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	archive := must.Get(zip.OpenReader(goldenPath("mesh-v1.zip")))(t)
	defer archive.Close()
	must.OK(t, os.CopyFS(s.dir, archive))
	s.write("readings.jsonl", `{"id":"a","n":1}`+"\n"+`{"id":"a","n":2}`+"\n"+`{"id":"a","n":3}`+"\n")
	mesh := must.Get(rig.NewMesh(brume, s.dir, "gw1", "gw2"))(t)
	must.OK(t, mesh.Write("gw1"))
	must.OK(t, mesh.Write("gw2"))
	gw1, gw2 := s.start("node", mesh.File("gw1")), s.start("node", mesh.File("gw2"))
	gw1.until("a result", func() bool { return gw1.Stdout.String()+gw2.Stdout.String() != "" })
	first := lines(gw1.stop().Stdout.String() + gw2.stop().Stdout.String())[0]
	must.Contain(t, first, thirdPair)
	if log := gw1.Stderr.String() + gw2.Stderr.String(); strings.Contains(log, "started a new mesh") {
		t.Errorf("Raft's log was not taken up:\n%s", log)
	}
}

// The file has the committed records of a changelog with two partitions, for the keys a and b.
func TestGoldenChangelogCarriesOn(t *testing.T) {
	t.Parallel()
	s, k := newSite(t), rig.StartKafka(t, rig.KafkaOptions{Own: true})
	const changelog = "brume-golden-changelog"
	must.OK(t, k.CreateTopic(changelog, 2, "cleanup.policy=compact"))
	must.OK(t, k.CreateTopic("readings", 2))
	must.OK(t, k.CreateTopic("results", 1))

	// The input's position names its topic by ID, which is random in each broker.
	oldID := []byte("\xe2\x3f\x60\x25\xd3\xc4\xa3\x3f\xeb\x2b\x04\xdc\xc1\xd8\x1c\x9e")
	newID := must.Get(kadm.NewClient(s.kafkaClient(k)).ListTopics(t.Context(), "readings"))(t)["readings"].ID
	var records []*kgo.Record
	for line := range bytes.Lines(must.Read(t, goldenPath("changelog-v1.jsonl"))) {
		r := &kgo.Record{Topic: changelog}
		must.OK(t, json.Unmarshal(line, r))
		if i := bytes.Index(r.Value, oldID); i >= 0 {
			copy(r.Value[i:], newID[:])
		}
		records = append(records, r)
	}
	for i := range int32(6) {
		key, value := []byte{"ab"[i%2]}, fmt.Appendf(nil, `{"n":%d}`, 1+i/2)
		records = append(records, &kgo.Record{Topic: "readings", Partition: i % 2, Key: key, Value: value})
	}
	must.OK(t, k.Produce(records...))

	s.setenv("KAFKA", k.Seeds())
	host := s.start("run", "--state", "state", goldenPath("kafka.toml"))
	must.Get(k.Await("results", 2))(t)
	host.stop().says("2 records in, 2 out")
	for _, r := range must.Get(k.Committed("results"))(t) {
		must.Contain(t, string(r.Value), thirdPair)
	}
}
