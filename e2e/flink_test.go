package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// TestFlinkExample follows examples/flink/README.md, and then makes the usual mistakes.
func TestFlinkExample(t *testing.T) {
	flink, s := rig.StartFlink(t), newSite(t)
	s.must(os.CopyFS(s.dir, os.DirFS(filepath.Join(root, "examples", "flink"))))
	readme := s.read("README.md")
	jar := flink.Compile(s.path("Wear.java"))
	job := flink.Submit(append(regexp.MustCompile(`-D\S+`).FindAllString(readme, -1), jar)...)
	s.setenv("BRUME_TOKEN", "demo")
	_, url := s.serve("presses.toml")
	s.write("adapters.toml", strings.NewReplacer("http://127.0.0.1:8080", url, "http://127.0.0.1:8081", flink.URL).
		Replace(s.read("adapters.toml")))
	ctl := func(args string) []string { return strings.Fields("ctl --adapters adapters.toml " + args) }
	// runs checks what Flink itself says of the source and of wear.
	runs := func(source, wear int) {
		t.Helper()
		var details struct{ Vertices []struct{ Parallelism int } }
		s.must(json.Unmarshal([]byte(flink.Get("/jobs/"+job)), &details))
		must.Equal(t, fmt.Sprint(details.Vertices), fmt.Sprintf("[{%d} {%d}]", source, wear))
	}

	flink.Await("/jobs/"+job+"/checkpoints", `"status":"COMPLETED"`)
	s.ctlShows(`^edges\nwear\n$`, ctl("operators")[1:]...)
	for _, operator := range []string{"edges", "wear"} {
		s.ctlShows(`"avg":[1-9]\d*,"max":[1-9]`, ctl("latency --json " + operator)[1:]...)
		s.run(0, ctl("parallelism "+operator)...).prints("1")
		s.run(0, ctl("parallelism "+operator+" 2")...).prints("2")
		s.run(0, ctl("parallelism "+operator)...).prints("2")
	}
	runs(1, 2)
	flink.Await("/jobs/"+job+"/checkpoints", `"restored":{"id"`)
	s.ctlShows(`^MIN +AVG +MAX\n.*\n$`, ctl("latency edges")[1:]...)
	s.ctlShows(`^MIN +AVG +MAX\n.*ms\nfrom the job's sources`, ctl("latency wear")[1:]...)

	s.run(2, ctl("parallelism wear 999")...).says("exceeds its maximum parallelism 128")
	s.run(1, ctl("parallelism wear "+strconv.Itoa(rig.FlinkSlots+1))...).says("stands", "add a task manager")
	s.run(0, ctl("parallelism wear 1")...).prints("1")
	runs(1, 1)

	// A namesake that takes no checkpoints and sends no markers.
	bare := flink.Submit(jar)
	s.write("adapters.toml", fmt.Sprintf(`[operator]
bare = { engine = "flink", url = %[1]q, name = "%[2]s/wear" }
source = { engine = "flink", url = %[1]q, name = "%[3]s/strokes" }
wear = { engine = "flink", url = %[1]q }
discard = { engine = "flink", url = %[1]q }
plain = { url = %[1]q }`, flink.URL, bare, job))
	s.ctlShows(`^1\n`, ctl("parallelism bare")[1:]...)
	s.run(2, ctl("operators")...).prints("bare", "source").
		says(`several operators "wear"`, job+"/wear", "shares its instances", `engine = "flink"`)
	s.run(1, ctl("latency bare")...).prints().says("metrics.latency.interval")
	s.run(2, ctl("parallelism bare 2")...).says("would lose its state")
	if requirements := flink.Get("/jobs/" + bare + "/resource-requirements"); strings.Contains(requirements, ":2") {
		t.Errorf("a refused rescale has left %s", requirements)
	}
	s.run(0, ctl("parallelism source 2")...).prints("2")
	runs(2, 1)

	adapter := must.Get(client.NewFlink(client.Options{URL: flink.URL}))(t)
	names := must.Get(adapter.OperatorNames(t.Context()))(t)
	must.Equal(t, len(names), 4)
	must.Contain(t, strings.Join(names, "\n"), job+"/wear", job+"/strokes", bare+"/wear")
}
