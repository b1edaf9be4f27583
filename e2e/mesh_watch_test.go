package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/rig"
)

// restless commits ten times a second.
const restless = `
[input.ticks]
generate = { interval = "100ms", mapping = 'root.n = counter()' }

[actor.edges]
from = ["ticks"]
use = "detect"
params = { fields = ["n"] }

[output.away]
from = ["edges"]
drop = {}
`

// A watched mesh is the one that docs/mesh.md sets up, on loopback.
type watched struct {
	*site
	members map[string]*process
	urls    map[string]string
}

func newWatched(t *testing.T) *watched {
	t.Parallel()
	w := &watched{newSite(t), map[string]*process{}, map[string]string{}}
	all := blocks(filesIn(t, ".md", "docs/mesh.md")[0].text)
	file := all[slices.IndexFunc(all, func(b block) bool { return b.lang == "toml" })].text
	file = regexp.MustCompile(`10\.0\.0\.\d:7400`).ReplaceAllStringFunc(file, func(string) string {
		address, err := rig.FreeAddr()
		w.must(err)
		return address
	})
	// These tests name the owner in what they wait for, so a stall of a busy machine must not pass for its death.
	file = "failure_timeout = \"4s\"\n" + file
	w.write("node.toml", strings.NewReplacer("/var/lib/brume", "${NODE}", ":8080", ":0", "state =",
		"listen = \"${LISTEN}\"\nstate =").Replace(file))
	w.write("press.toml", restless)
	w.setenv("BRUME_TOKEN", dashboardToken)
	w.run(0, "node", "certs", "gw1", "gw2", "gw3")
	return w
}

func (w *watched) address(name string) string {
	return regexp.MustCompile(name + ` = "(.*)"`).FindStringSubmatch(w.read("node.toml"))[1]
}

func (w *watched) up(names ...string) {
	for _, name := range names {
		w.setenv("NODE", name)
		w.setenv("LISTEN", w.address(name))
		w.members[name] = w.start("node", "node.toml")
	}
	for _, name := range names {
		_, url, _ := strings.Cut(w.members[name].says("listening on ").Stderr.String(), "listening on ")
		w.urls[name] = strings.Fields(url)[0]
	}
}

// roles waits until the pipeline runs and has two whole copies.
func (w *watched) roles() (owner string, others []string) {
	w.t.Helper()
	w.members["gw1"].until("an owner with two replicas", func() bool {
		for name, url := range w.urls {
			host, err := client.New(client.Options{URL: url, Token: dashboardToken})
			w.must(err)
			m, err := host.Mesh(w.t.Context())
			w.must(err)
			if p := m.Pipelines[0]; p.Activity == "running" && len(p.Replicas) == 3 &&
				!slices.ContainsFunc(p.Replicas, func(r client.Replica) bool { return !r.Whole }) {
				owner = name
			}
		}
		return owner != ""
	})
	return owner, slices.DeleteFunc([]string{"gw1", "gw2", "gw3"}, func(name string) bool { return name == owner })
}

func TestNodeCerts(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run(0, "node", "certs", "gw1").prints("certs/ca.crt", "certs/ca.key", "certs/gw1.crt", "certs/gw1.key")
	s.run(0, "node", "certs", "gw1", "gw2").prints("certs/gw2.crt", "certs/gw2.key").
		says("gw1 has a certificate already")
	s.run(2, "node", "certs", "gw 3").says("not a valid name")
	s.run(2, "node", "certs").says("NAME is missing")
	s.write("node.toml", "name = 'gw3'\n[peers]\ngw1 = '127.0.0.1:1'\ngw3 = '127.0.0.1:2'\n")
	s.run(2, "node", "node.toml").says("node.toml: certs:", "gw3.crt")
	s.run(1, "node", "recover", "node.toml", "--others-are-gone").says("no mesh to recover")
}

func TestMeshIsWatchedAndOutlivedByOneMember(t *testing.T) {
	promtool, w := rig.Need(t, "promtool"), newWatched(t)
	w.up("gw1")
	w.ctlShows(`gw1: waiting for gw2, gw3`, "--url", w.urls["gw1"], "mesh")
	w.up("gw2", "gw3")
	owner, others := w.roles()
	w.setenv("BRUME_URL", w.urls[owner])
	w.ctlShows(`(?s)in a mesh of 3, led by gw\d.*`+others[0]+` +127\S+ +[\d.]+[µm]s.*press +`+owner+
		` +\d+ +1 +running +gw\d \d+, gw\d \d+\n`, "mesh")
	w.ctlShows(`press +`+owner+` +\d+ +1 +standby`, "--url", w.urls[others[0]], "mesh")
	w.run(2, "ctl", "mesh", "remove", "gw9").says(`"gw9" is not a member`)
	w.run(2, "ctl", "mesh", "add", "gw4", "nowhere").says("not a host and port")

	dead := others[1]
	w.members[dead].Kill()
	w.ctlShows(`(?s)`+dead+` +127\S+ +- +out of reach: .*`+dead+` [1-9]\d* \(away\)`, "mesh")
	var m client.Mesh
	w.must(json.Unmarshal([]byte(w.ctlShows(`"reachable":true`, "mesh", "--json")), &m))
	if near, far := m.Peers[0], m.Peers[1]; near.Name != others[0] || near.SentBytes == 0 ||
		far.Reachable || far.Trouble == "" {
		t.Errorf("the peers are %+v", m.Peers)
	}
	// A peer has no round trip while it is late with a ping, so one scrape may lack it.
	for _, want := range []string{
		`peer_reachable\{member="` + owner + `",peer="` + dead + `"\} 0`, `peer_round_trip_seconds\{.*\} 0\.\d+`,
		`replica_lag_commits\{.*pipeline="press",replica="` + dead + `"\} [1-9]`,
		`replica_owner\{.*replica="` + owner + `"\} 1`,
	} {
		if !rig.Until(func() bool {
			w.stdin = w.scrape(w.urls[owner])
			return regexp.MustCompile(`(?m)^brume_mesh_` + want).MatchString(w.stdin)
		}) {
			t.Fatalf("the metrics lack %s:\n%s", want, w.stdin)
		}
	}
	w.launch(w.command(promtool, "check", "metrics")).exits(0)

	// With the owner gone too, the last member has no majority until it is told that it needs none.
	last := others[0]
	w.members[owner].Kill()
	w.ctlShows(last+`: waiting for a majority`, "--url", w.urls[last], "mesh")
	w.setenv("NODE", last)
	w.run(2, "node", "recover", "node.toml").says("--others-are-gone")
	w.run(1, "node", "recover", "node.toml", "--others-are-gone").says("another node is running")
	w.members[last].stop()
	w.run(0, "node", "recover", "node.toml", "--others-are-gone").says("the only member")
	w.up(last)
	w.setenv("BRUME_URL", w.urls[last])
	w.ctlShows(`(?s)in a mesh of 1.*press +`+last+` +\d+ +1 +running`, "mesh")
	w.ctlShows(`away +drop output +[1-9]`, "status")

	w.must(os.RemoveAll(w.path(dead)))
	w.run(0, "ctl", "mesh", "add", dead, w.address(dead)).prints(dead + " is a member, at " + w.address(dead))
	w.up(dead)
	w.ctlShows(`running +`+dead+` \d+\n`, "mesh")
}

func TestDashboardShowsTheMesh(t *testing.T) {
	w, b := newWatched(t), newBrowser(t)
	w.up("gw1", "gw2", "gw3")
	owner, others := w.roles()
	b.emulate(1280, 1300)
	b.do(chromedp.Navigate(w.urls[others[0]]))
	b.enter("#token", dashboardToken)
	b.sees("#mesh-note", `^3 of 3 members in reach, led by gw\d$`)
	b.sees("#absent", "stands by")
	b.lacks("#mesh-trouble li")
	b.sees("#mesh-head", `press term \d`)
	b.sees("#members tr", `^`+owner+` 127\S+?[\d.]+ [µm]sOwner$`)
	b.sees("#members tr", `^`+others[0]+` this member(Up to date|\d+ commits? behind)$`)

	// The dead owner falls behind, and the page of the member that takes over shows the pipeline too.
	w.members[owner].Kill()
	b.sees("#members tr", `^`+owner+` .*Out of reach\d+ commits? behind$`)
	b.sees("#mesh-trouble li", "^"+owner+` is out of reach: \w`)
	shown := w.ctlShows(`press +(`+strings.Join(others, "|")+`)`, "--url", w.urls[others[0]], "mesh")
	if successor := regexp.MustCompile(`press +(gw\d)`).FindStringSubmatch(shown)[1]; successor != others[0] {
		b.do(chromedp.Navigate(w.urls[successor]))
		b.enter("#token", dashboardToken)
	}
	b.sees("#members tr", `this memberOwner running$`)
	b.sees("#name", `^press$`)
	b.sees("#problems li", "^Member "+owner+" is out of reach")
	b.picture("mesh")
	b.emulate(390, 1900)
	b.until(`document.documentElement.scrollWidth <= innerWidth`)
	if said := b.console.String(); said != "" {
		t.Errorf("the console says:\n%s", said)
	}
}
