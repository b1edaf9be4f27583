package plan

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/tool/plan/site"
	"github.com/brume-edge/brume/host/internal/wiring"
	"github.com/brume-edge/brume/internal/must"
)

const chain = `
input.in = { stdin = {}, key = "k" }
actor.first = { from = "in", use = "detect" }
actor.second = { from = "first", use = "correlate" }
output.out = { from = "second", stdout = {} }
`

const twoPlants = `cloud = "c"
node = { a = { bandwidth = "1Mbit/s" }, b = {}, c = {} }
delays = { round_trip = true, between = { a = { b = "10ms", c = "40ms" }, b = { c = "60ms" } } }
stream.s1 = { origin = "a", rate = 100, size = 500, keys = ["m1"] }
stream.s2 = { origin = "b", rate = 100, size = 500, keys = ["m2"] }
actor.first = { selectivity = 0.1, cost = "1ms" }
actor.second = { selectivity = 0.5, cost = "1us" }
`

func planFor(t *testing.T, pipelineText, siteText string) (*Plan, error) {
	t.Helper()
	spec, problems := wiring.Connectors().Parser(nil).Parse("p.toml", []byte(pipelineText))
	file := filepath.Join(t.TempDir(), "site.toml")
	must.OK(t, errors.Join(problems.Err(), os.WriteFile(file, []byte(siteText), 0o600)))
	s, problems := site.Load(file, spec, os.LookupEnv)
	if s == nil {
		return nil, problems
	}
	return New(t.Context(), s, nil)
}

func edit(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

// The delays are worked out by hand. One way, a to b takes 5 ms, a to c 20 and b to c 30.
func TestRoutes(t *testing.T) {
	const apart, together = "in-a in-b out-c", "in-a out-c"
	for name, c := range map[string]struct {
		pipeline, site, copies string
		delay                  float64
	}{
		"own keys":        {chain, twoPlants, apart, 0.05 * (20 + 30)},
		"shared key":      {chain, edit(twoPlants, `["m2"]`, `["m2", "m1"]`), together, 5 + 0.05*40},
		"keys not listed": {chain, edit(twoPlants, `, keys = ["m2"]`, ""), together, 5 + 0.05*40},
		"one copy":        {chain, "copies = 1\n" + twoPlants, together, 5 + 0.05*40},
		"re-keyed": {edit(chain, `"correlate"`, `"correlate", key = "x"`),
			twoPlants, "in-a in-b second-a out-c", 0.1*5 + 0.05*40},
		"rekeys": {chain, edit(twoPlants, `"1ms"`, `"1ms", rekeys = true`),
			"in-a in-b second-a out-c", 0.1*5 + 0.05*40},
		"no state": {edit(chain, `use = "detect"`, `mapping = "root = this"`), edit(twoPlants, "m2", "m1"),
			"in-a in-b second-a out-c", 0.1*5 + 0.05*40},
		"bandwidth": {chain, edit(twoPlants, "m2", "m1", "1Mbit/s", "410kbit/s"), "in-b out-c", 5 + 0.05*60},
		"capacity":  {chain, edit(twoPlants, "b = {}", "b = { capacity = 0 }"), together, 5 + 0.05*40},
		"pinned":    {chain, edit(twoPlants, `"1us"`, `"1us", pin = "c"`), "in-a in-b second-c", 0.1 * 50},
	} {
		p, err := planFor(t, c.pipeline, c.site)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var copies []string
		for _, one := range p.Copies {
			copies = append(copies, one.Name)
		}
		if p.Status != Optimal || math.Abs(p.Chosen.Delay-c.delay) > 1e-9 ||
			strings.Join(copies, " ") != c.copies || p.Cloud.Delay != 50 {
			t.Errorf("%s: want %v ms on %s, got\n%s", name, c.delay, c.copies, p.Report())
		}
	}
}

func TestSaysWhatIsWrong(t *testing.T) {
	for siteText, wants := range map[string][]string{
		edit(twoPlants, "1Mbit/s", "8kbit/s"): {
			"No plan exists", "node.a.bandwidth is 8 kbit/s, but its traffic would be 20 kbit/s (12 kbit/s too much)",
			"all in the cloud is not feasible",
		},
		edit(twoPlants, "b = {}", "b = { capacity = 0.05 }",
			`"1ms"`, `"1ms", pin = "origin"`): {"node.b.capacity is 0.05 cores, but it would need 0.1"},
		edit(twoPlants, "m2", "m1", `"1ms"`,
			`"1ms", pin = "origin"`): {"streams s1 (at a) and s2 (at b) must reach one copy"},
		edit(twoPlants, "bandwidth", "bandwidh", "round_trip = true,", "", `origin = "b"`, `origin = "d"`,
			"actor.second", "actor.secnd"): {
			`site.toml:2: node.a.bandwidh: unknown key; did you mean "bandwidth"?`,
			"site.toml:3: delays: round_trip is missing",
			`site.toml:5: stream.s2.origin: "d" names no node`,
			`site.toml:7: actor.secnd: "secnd" names no actor of the pipeline; did you mean "second"?`,
		},
		edit(twoPlants, `"1Mbit/s"`, "1000",
			`"10ms"`, `"-1ms"`): {"expected bits or bytes a second", "delays.between.a.b: expected a time"},
		edit(twoPlants, `b = "10ms", `, ""): {"no delay is known from a to b"},
		edit(twoPlants, "selectivity = 0.1, ",
			""): {"site.toml:6: actor.first.selectivity: is not known"},
	} {
		p, err := planFor(t, chain, siteText)
		got := fmt.Sprint(err)
		if err == nil {
			got = p.Report()
		}
		for _, want := range wants {
			if !strings.Contains(got, want) {
				t.Errorf("want %q in\n%s", want, got)
			}
		}
	}
}

// synthetic scatters machines on a plane, and gives each stream a key of its own or of an earlier one.
func synthetic(r *rand.Rand, machines, streams, keys int, machine func() string, input func(int) string) string {
	text, places := "cloud = \"n0\"\ndelays.round_trip = false\n", [][2]float64{}
	for i := range machines {
		places = append(places, [2]float64{150 * r.Float64(), 75 * r.Float64()})
		text += fmt.Sprintf("node.n%d = { %s }\n", i, machine())
		for j, p := range places[:i] {
			text += fmt.Sprintf("delays.between.n%d.n%d = \"%.2fms\"\n",
				i, j, math.Hypot(p[0]-places[i][0], p[1]-places[i][1]))
		}
	}
	for i := range streams {
		text += fmt.Sprintf("stream.s%d = { input = %q, origin = \"n%d\", rate = %d, size = 500, keys = \"m%d\" }\n",
			i, input(i), r.IntN(machines), 20+r.IntN(180), i%keys)
	}
	return text
}

func TestLargeSiteIsNearItsBound(t *testing.T) {
	text := synthetic(rand.New(rand.NewPCG(1, 1)), 33, 200, 200, func() string {
		return `bandwidth = "24Mbit/s"`
	}, func(int) string { return "in" })
	p, err := planFor(t, chain, "copies = 5\n"+text+twoPlants[strings.Index(twoPlants, "actor."):])
	must.OK(t, err)
	if !p.Found() || *p.Gap > 0.1 || *p.Gap < 0 || len(p.Chosen.Overloads) > 0 || p.Chosen.Delay > p.Cloud.Delay/2 {
		t.Fatal(p.Report())
	}
}

// Following the groups file from each stream must reach every vertex once, and bring one key to one copy.
func TestGroupsRouteEveryStream(t *testing.T) {
	const diamond = `
input.x = { stdin = {}, key = "k" }
input.y = { generate = {}, key = "k" }
actor.left = { from = "x", mapping = "root = this" }
actor.right = { from = ["x", "y"], mapping = "root = this" }
actor.both = { from = ["left", "right"], use = "join" }
output.out = { from = "both", stdout = {} }
`
	readers := map[string][]string{
		"x": {"left", "right"}, "y": {"right"}, "left": {"both"}, "right": {"both"}, "both": {"out"},
	}
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 2))
		input := func(stream int) string { return []string{"x", "y"}[stream%2] }
		text := synthetic(r, 3, 4, 3, func() string { return fmt.Sprint("capacity = ", 1+r.Float64()) }, input)
		for _, actor := range []string{"left", "right", "both"} {
			text += fmt.Sprintf("actor.%s = { selectivity = %v, cost = \"%dus\" }\n", actor, r.Float64(), r.IntN(2000))
		}
		p, err := planFor(t, diamond, text)
		if err != nil || p.Status != Optimal {
			t.Fatalf("seed %d: %+v, %v", seed, p, err)
		}
		groupOf, copies, joins := map[string]string{}, map[string]Copy{}, map[int]string{}
		for _, g := range p.Groups {
			for _, v := range g.Vertices {
				groupOf[v] = g.Name
			}
		}
		for _, c := range p.Copies {
			copies[c.Name] = c
		}
		var follow func(stream int, vertex string, c Copy)
		follow = func(stream int, vertex string, c Copy) {
			if vertex == "both" && joins[stream%3] == "" {
				joins[stream%3] = c.Name
			}
			if c.Group != groupOf[vertex] || vertex == "both" && joins[stream%3] != c.Name {
				t.Fatalf("seed %d: s%d goes astray at %s in\n%s", seed, stream, vertex, p.GroupsFile())
			}
			for _, next := range readers[vertex] {
				if groupOf[next] == c.Group {
					follow(stream, next, c)
				} else {
					follow(stream, next, copies[c.Feeds[groupOf[next]]])
				}
			}
		}
		for stream := range 4 {
			reading := slices.DeleteFunc(slices.Clone(p.Copies), func(c Copy) bool {
				return !slices.Contains(c.Streams, fmt.Sprint("s", stream))
			})
			if len(reading) != 1 {
				t.Fatalf("seed %d: %d copies read s%d", seed, len(reading), stream)
			}
			follow(stream, input(stream), reading[0])
		}
	}
}
