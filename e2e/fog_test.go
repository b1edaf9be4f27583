package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

func TestFogExampleAsDocumented(t *testing.T) {
	rig.Need(t, "kcat")
	const channel = "brume.fog.edges.cloud"
	s := newSite(t)
	plant, cloud := rig.StartKafka(t, rig.KafkaOptions{Own: true}), rig.StartKafka(t, rig.KafkaOptions{Own: true})
	s.must(plant.CreateTopic("readings", 1))
	s.must(plant.CreateTopic(channel, 1))
	s.must(cloud.CreateTopic(channel, 1))
	s.must(os.CopyFS(s.dir, os.DirFS(filepath.Join(root, "examples", "fog"))))
	s.setenv("SITE", plant.Seeds())
	s.setenv("CLOUD", cloud.Seeds())
	s.setenv("PATH", filepath.Dir(brume)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	// With exec, a signal reaches the program and not its shell.
	start := func(line string) *process { return s.launch(s.command("sh", "-c", "exec env "+line)) }

	readme := blocks(s.read("README.md"))
	prepare, parts, want, whole := lines(readme[1].text), lines(readme[2].text), lines(readme[3].text), readme[4].text
	for _, line := range prepare {
		start(line).exits(0)
	}
	var running []*process
	for _, line := range append(parts, whole) {
		running = append(running, start(line))
	}
	for _, p := range running[len(parts)-1:] {
		p.until("the results", func() bool { return len(lines(p.Stdout.String())) >= len(want) })
		p.stop().prints(want...)
	}
	for _, p := range running[:len(parts)-1] {
		p.stop().prints()
	}

	messages, err := cloud.Committed(channel)
	s.must(err)
	crossed := 0
	for _, m := range messages {
		crossed += strings.Count(string(m.Value), "| {")
	}
	if crossed != 5 {
		t.Errorf("%d records reached the cloud, want the 5 changes", crossed)
	}
}
