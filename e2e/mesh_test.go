package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

func (g *gateways) signal(name string, signal os.Signal) {
	g.must(g.members[name].Cmd.Process.Signal(signal))
}

func TestMeshOwnerIsCutOffAndReturns(t *testing.T) {
	g := newGateways(t, "gw1", "gw2", "gw3")
	g.boot()
	// It still reaches the broker, and goes on making commits that no peer gets.
	old := g.owner()
	stopped, back := g.saysAgain(old, "stopped running the pipeline"), g.saysAgain(old, "a peer is in reach")
	g.Links(old, (*rig.Proxy).Stall)
	g.publish(200)
	stopped()
	next := g.owner(old)
	g.flows()

	g.Links(old, (*rig.Proxy).Resume)
	back()
	g.flows()
	// Now nothing can be committed without the member that was cut off.
	g.members[next].Kill()
	g.flows()
}

func TestMeshOwnerIsFrozenAndResumes(t *testing.T) {
	g := newGateways(t, "gw1", "gw2", "gw3")
	g.boot()
	old := g.owner()
	stopped := g.saysAgain(old, "stopped running the pipeline")
	g.publish(200)
	g.signal(old, syscall.SIGSTOP)
	g.publish(200)
	g.owner(old)
	g.flows()

	g.signal(old, syscall.SIGCONT)
	g.publish(200)
	stopped()
	g.flows()
}

func TestMeshOutlivesEachOwnerAndItsDisk(t *testing.T) {
	g := newGateways(t, "gw1", "gw2", "gw3")
	g.boot()
	g.must(os.RemoveAll(g.path("files")))
	for range 2 {
		old := g.owner()
		g.publish(200)
		g.members[old].Kill()
		g.must(g.Wipe(old))
		g.flows()
		g.up(old).says("has caught up")
	}

	// A power cut at the whole site.
	g.publish(200)
	for _, p := range g.members {
		p.Kill()
	}
	for _, name := range g.Names {
		g.up(name)
	}
	g.flows()

	old := g.owner()
	g.members[old].stop().says("handed over to gw")
	g.flows()
}

func TestMeshOwnerWaitsForItsReplicas(t *testing.T) {
	g := newGateways(t, "gw1", "gw2")
	g.boot()
	owner := g.owner()
	standby := map[string]string{"gw1": "gw2", "gw2": "gw1"}[owner]
	stopped := g.saysAgain(owner, "too few peers answer")
	g.members[standby].Kill()
	g.publish(20)
	stopped()
	if _, readings := g.history(); readings != g.published-20 {
		t.Fatalf("%d results were sent that only one disk had", readings-g.published+20)
	}
	g.up(standby)
	g.flows()
}

func TestMeshWithNoAckReplicasRunsAlone(t *testing.T) {
	g := newGateways(t, "gw1", "gw2")
	g.boot("ack_replicas = 0")
	standby := map[string]string{"gw1": "gw2", "gw2": "gw1"}[g.owner()]
	g.members[standby].Kill()
	g.flows()
}

func TestMeshPipelineIsUpdatedAndRetired(t *testing.T) {
	g := newGateways(t, "gw1", "gw2", "gw3")
	g.boot()
	// The member with the files is not the owner.
	g.members["gw1"].stop()
	g.owner("gw1")
	g.writePipeline("out/second")
	lister := g.up("gw1", `pipelines = ["files/p.toml"]`).says("the mesh has another version")
	const reloaded = "reloaded: the mesh has"
	reload := func(answer string) {
		t.Helper()
		answered := g.saysAgain("gw1", answer)
		g.signal("gw1", syscall.SIGHUP)
		answered()
	}
	second := g.broker.sub("out/second")
	reload(reloaded)
	second.printed(1)

	good := g.read("files/p.toml")
	g.write("files/p.toml",
		strings.ReplaceAll(strings.ReplaceAll(good, "actor.tally", "actor.other"), `["tally"]`, `["other"]`))
	reload("the old version runs on")
	lister.says("actor.tally has state in the store")
	g.flows()

	g.must(g.Write("gw1"))
	reload(reloaded)
	g.results.until("the retirement", func() bool {
		return strings.Contains(g.members["gw1"].Stderr.String()+g.members["gw2"].Stderr.String()+
			g.members["gw3"].Stderr.String(), "is retired")
	})
	g.publish(20)
	g.write("files/p.toml", good)
	g.must(g.Write("gw1", `pipelines = ["files/p.toml"]`))
	reload(reloaded)
	g.flows()
}

func TestMeshStartsFromALoneHostsStateAndGivesItBack(t *testing.T) {
	g := newGateways(t, "gw1", "gw2", "gw3")
	g.setenv("TICK", "9")
	lone := g.broker.start("in", "run", "--state", "gw2", "files/p.toml")
	g.flows()
	lone.stop()
	g.boot()

	owner := g.owner()
	for _, name := range g.Names {
		if name != owner {
			g.members[name].stop()
		}
	}
	g.members[owner].stop()
	g.run(0, "state", "verify", "--state", owner, "files/p.toml")
	g.run(0, "state", "export", "--state", owner, "files/p.toml", "saved")
	if saved := g.read("saved"); strings.Contains(saved, "[actor.tally]") {
		t.Error("the savepoint has the mesh's entries")
	}
	lone = g.start("run", "--state", owner, "files/p.toml").says("is one no longer")
	g.flows()
	lone.stop()
}

func TestMeshMembersAreAddedAndRemoved(t *testing.T) {
	g := newGateways(t, "gw1", "gw2", "gw3", "gw4")
	g.setenv("BRUME_TOKEN", "a token for the test")
	g.Names = g.Names[:3]
	g.boot(`api = { listen = "127.0.0.1:0" }`)
	ctl := func(through string, args ...string) {
		t.Helper()
		_, url, _ := strings.Cut(g.members[through].says("listening on ").Stderr.String(), "listening on ")
		g.run(0, append([]string{"ctl", "--url", strings.Fields(url)[0], "mesh"}, args...)...)
	}
	g.Names = append(g.Names, "gw4")
	g.up("gw4").says("refuses this node")
	ctl("gw2", "add", "gw4", g.Addr("gw4"))
	g.members["gw4"].says("has caught up")

	g.publish(200)
	ctl("gw2", "remove", "gw1")
	g.owner("gw1")
	g.flows()
	// Of the first three only one is left, which would be no majority of them.
	last := g.owner("gw1")
	g.members[last].Kill()
	g.flows()
}

func TestMeshGivesNothingToAnotherSitesMember(t *testing.T) {
	g := newGateways(t, "gw1", "gw2", "gw3")
	g.boot()
	g.members["gw3"].stop()
	g.must(g.Wipe("gw3"))
	// It has a member's name and address and knows the site's authority, but its own certificate is from another.
	g.run(0, "node", "certs", "--dir", "other", "gw3")
	g.write("other/ca.crt", g.read("other/ca.crt")+g.read("certs/ca.crt"))
	stranger := g.up("gw3", `certs = "other"`).says("refuses this node")
	g.flows()
	stranger.stop().neverSaid("in reach", "copied")
	if _, err := os.Stat(g.path("gw3/p")); !os.IsNotExist(err) {
		t.Errorf("it has a folder for the pipeline (%v)", err)
	}
}

func TestMeshRefusesPipelinesThatCannotMove(t *testing.T) {
	g := newGateways(t, "gw1", "gw2")
	g.write("files/p.toml",
		"[state]\nstore = \"memory\"\n[input.a]\nstdin = {}\n[output.b]\nfrom = [\"a\"]\nstdout = {}\n")
	g.up("gw1", `pipelines = ["files/p.toml"]`).exits(2).says("p.toml:2: state.store: a mesh copies the local store",
		"p.toml:4: input.a.stdin: standard input cannot move")
}
