package e2e

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestTenGatewaysFollowCanaryAndStable(t *testing.T) {
	p := newPlant(t)
	first := p.pushScript(1, "canary")
	must.Equal(t, p.push(pressAt(p.registry.Addr, "canary"), "stable"), first)
	var all []*follower
	var urls []string
	for i, tag := range slices.Concat([]string{"canary", "canary"}, slices.Repeat([]string{"stable"}, 8)) {
		g := p.follow(fmt.Sprint("site", i), tag, "--poll", "500ms", "--trial", "1s")
		all, urls = append(all, g), append(urls, g.url)
	}
	canaries, others := all[:2], all[2:]
	p.send(20)
	for _, g := range all {
		g.runs(first).counts(1)
	}

	broken := p.pushScript(brokenScript, "canary")
	for _, g := range canaries {
		g.runs(broken)
	}
	p.send(30)
	for _, g := range canaries {
		g.judges(broken, "failed", "actor.count has rejected 30 of 30 records").runs(first).counts(1)
	}
	p.write("tokens/127.0.0.1", steerToken)
	table := p.run(0, "ctl", "status", "--url", strings.Join(urls, ","), "--token-file", "tokens").Stdout.String()
	if strings.Count(table, first[7:19]) != 10 || strings.Count(table, broken[7:19]+" failed: actor.count") != 2 {
		t.Errorf("the table is\n%s", table)
	}
	must.Contain(t, p.scrape(canaries[0].url), `brume_release_info{digest="`+first+`"} 1`,
		`brume_release_attempt_info{digest="`+broken+`",outcome="failed"} 1`, "brume_release_registry_ok 1")
	canaries[0].stop()
	canaries[0].boot().runs(first).looksAgain().judges(broken, "failed").runs(first).neverSaid("on trial")

	// The readings go on while the release spreads.
	second := p.pushScript(2, "canary")
	for _, g := range canaries {
		g.shows("it pass", func(r client.Release) bool { p.send(1); return r.Digest == second && r.Trial == "" })
	}
	must.Equal(t, p.push(pressAt(p.registry.Addr, "canary"), "stable"), second)
	for _, g := range others {
		g.shows("it pass", func(r client.Release) bool { p.send(1); return r.Digest == second && r.Trial == "" })
	}
	p.send(5)
	for _, g := range all {
		g.judges(second, "good").counts(2)
	}

	last := all[9]
	must.Contain(t, p.run(0, "ctl", "rollback", "--url", last.url).Stdout.String(), "release "+first, "rolled back")
	p.send(5)
	last.looksAgain().runs(first).counts(1)
	p.run(2, "ctl", "rollback", "--url", last.url).says("holds no earlier release")
	all[5].Kill()
	table = p.run(1, "ctl", "status", "--url", strings.Join(urls[4:], ",")).says("not every host").Stdout.String()
	must.Equal(t, len(lines(table)), 7)
}

func digestOfManifest(text string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
}

func TestOnlyTheNewestSignedReleaseIsRead(t *testing.T) {
	p := newPlant(t)
	p.makeKey("other", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256")
	foreign := p.push("press.toml", "stable", "--key", "other.pem")
	g := p.follow("site", "stable").judges(foreign, "refused", "not that of a trusted key")
	must.Contain(t, p.run(0, "ctl", "status", "--url", g.url).Stdout.String(), "no release of", "trusted key")
	must.Equal(t, p.uplink.downloaded.Load(), 0)

	p.pushScript(1, "stable")
	old := p.registry.Manifest("plant/press", "stable")
	second := p.pushScript(2, "stable")
	p.pushScript(3, "next")
	next := p.registry.Manifest("plant/press", "next")
	p.run(0, "push", "press.toml", "oci://"+p.registry.Addr+"/plant/oven:stable", "--key", "release.pem")
	g.runs(second).stop()
	g.boot()
	downloaded := p.uplink.downloaded.Load()
	for manifest, reason := range map[string]string{
		old:       "it is older than release " + second[7:19],
		old + " ": "it is older",
		strings.Replace(next, `\"press.toml\"`, `\"other.toml\"`, 1): "has been changed",
		strings.ReplaceAll(next, ".signature", ".note"):              "not that of a trusted key",
		strings.ReplaceAll(next, ".statement", ".note"):              "not a signed release",
		p.registry.Manifest("plant/oven", "stable"):                  "signed for the repository plant/oven",
	} {
		p.registry.SetManifest("plant/press", "stable", manifest)
		g.judges(digestOfManifest(manifest), "refused", reason).runs(second)
	}
	must.Equal(t, p.uplink.downloaded.Load(), downloaded)

	// The way back for a whole fleet is to sign the old files anew.
	p.registry.SetManifest("plant/press", "old", old)
	g.runs(p.push(pressAt(p.registry.Addr, "old"), "stable"))
	p.send(3)
	g.counts(1).stop()

	// A key that is withdrawn takes its releases with it, and the state stays.
	p.copy(p.path("other.pub"), "release.pub")
	g.boot().says("will not run", "waiting for a first release")
	g.runs(p.push("press.toml", "stable", "--key", "other.pem"))
	p.send(3)
	g.counts(3)
}

func TestADownloadResumesAndTakesOnlyWhatChanged(t *testing.T) {
	p := newPlant(t)
	table := func(seed uint64) (text string) {
		random, rows := rand.New(rand.NewPCG(seed, 0)), []string{"machine,note", "a,first"}
		for range 5000 {
			rows = append(rows, fmt.Sprintf("%x,%x", random.Uint64(), random.Uint64()))
		}
		return asLines(rows)
	}
	pipeline := strings.Replace(pressPipeline, `["readings"]`, `["named"]`, 1) +
		"[actor.named]\nfrom = ['readings']\nuse = 'lookup'\nparams = { table = 'machines.csv', on = 'machine' }\n"
	p.write("machines.csv", table(1))
	first := p.pushText(pipeline)
	g := p.follow("site", "stable", "--poll", "50ms").runs(first)
	whole := p.uplink.downloaded.Swap(0)

	second := p.pushScript(2, "stable")
	if g.runs(second); p.uplink.downloaded.Swap(0) > 200 {
		t.Errorf("more than the script was downloaded")
	}

	p.uplink.cutAfter.Store(whole / 10)
	p.uplink.once.Store(true)
	p.write("machines.csv", table(2))
	third := p.pushText(pipeline)
	g.shows("the cut", func(r client.Release) bool { return r.Trouble != "" })
	g.judges(third, "downloading").Kill()
	p.must(os.Remove(p.path("machines.csv")))
	p.send(5)
	g.boot().runs(second).counts(2)
	must.Contain(t, p.scrape(g.url), "brume_release_registry_ok 0")

	p.uplink.once.Store(false)
	p.uplink.down.Store(false)
	if g.runs(third); p.uplink.downloaded.Load() > whole*21/20 {
		t.Errorf("a table of about %d bytes took %d", whole, p.uplink.downloaded.Load())
	}

	// A file that the disk has damaged is downloaded again.
	g.stop()
	for _, path := range must.Get(filepath.Glob(p.path("site/.releases/*/*.gz")))(t) {
		p.must(os.Truncate(path, 20))
	}
	p.uplink.cutAfter.Store(0)
	p.send(5)
	g.boot().runs(third).counts(2)
}

func TestAGatewayThatIsKilledInMidUpdateStartsWithNoNetwork(t *testing.T) {
	p := newPlant(t)
	g := p.follow("site", "stable", "--poll", "10ms", "--trial", "200ms").runs(p.pushScript(1, "stable"))
	random := rand.New(rand.NewPCG(1, 2))
	for version := 2; version <= 7; version++ {
		digest := p.pushScript(version, "stable")
		p.send(5)
		g.says("release " + digest[7:19] + " has been pushed")
		time.Sleep(time.Duration(random.IntN(30*version)) * time.Millisecond)
		g.Kill()
		p.uplink.down.Store(true)
		p.send(5)
		if g.boot().shows("a release", func(r client.Release) bool { return r.Digest != "" }).Digest == digest {
			g.counts(version)
		} else {
			g.counts(version - 1)
		}
		p.uplink.down.Store(false)
		g.shows("it pass", func(r client.Release) bool { p.send(1); return r.Digest == digest && r.Trial == "" })
	}

	g.stop()
	g.flags = nil
	good := g.boot().shows("a release", func(r client.Release) bool { return r.Digest != "" }).Digest
	deadly := p.pushScript(8, "stable")
	for range 3 {
		g.runs(deadly).Kill()
		g.boot()
	}
	p.send(5)
	g.judges(deadly, "failed", "died 3 times").runs(good).counts(7)
	if files := must.Get(filepath.Glob(p.path("site/.releases/*/*")))(t); len(files) > 5 {
		t.Errorf("old releases have left %v", files)
	}
}

func TestABadReleaseDoesNoHarm(t *testing.T) {
	p := newPlant(t)
	good := p.pushText(pressPipeline)
	g := p.follow("site", "stable", "--trial", "1s").runs(good)
	p.send(20)
	g.counts(1)
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(pressPipeline) }
	taken := p.uplink.addr
	for pipeline, verdict := range map[string][]string{
		edit("${SITE}", "${UNSET}"):        {"refused", "press.toml:8", "UNSET"},
		edit(`"machine"`, `"n"`):           {"refused", "its key has changed"},
		"name = 'oven'\n" + pressPipeline:  {"refused", `the gateway's state is that of "press"`},
		edit(", follow = true", ""):        {"refused", "would stop the gateway"},
		pressPipeline + "[state]\ndir='x'": {"refused", "cannot move the gateway's state"},
		edit(`["readings"]`, `["readings", "web"]`) +
			"[input.web]\nkey = 'machine'\nhttp_server.address = '" + taken + "'": {
			"failed", "in use",
		},
	} {
		g.judges(p.pushText(pipeline), verdict[0], verdict[1:]...).runs(good)
		p.send(1)
	}
	g.counts(1)

	// What a new actor has set aside goes to the one that it was put in front of.
	filter := p.pushText(edit(`["readings"]`, `["filter"]`) +
		"[actor.filter]\nfrom = ['readings']\nmapping = 'root = throw(\"no\")'")
	g.runs(filter)
	p.send(20)
	g.judges(filter, "failed", "actor.filter has rejected").runs(good).counts(1)

	// What an output with a wrong address holds goes to the right one.
	typo := p.pushText(edit(`file = { path = "${SITE}.jsonl" }`, "http.url = 'http://"+must.Get(rig.FreeAddr())(t)+"'"))
	g.runs(typo)
	p.send(5)
	g.judges(typo, "failed", "output.results has not worked").runs(good).counts(1)

	// The file's name does not choose the store.
	p.write("v2.toml", pressPipeline)
	g.runs(p.push("v2.toml", "stable"))
	p.send(5)
	g.counts(1)
}

func TestAReturnBringsBackStateThatWasUpgraded(t *testing.T) {
	p := newPlant(t)
	tally := &steered{site: p.site, t: t}
	pipeline := strings.Replace(pressPipeline, `script = "count.js"`, `wasm = "tally.wasm"`, 1)
	p.write("tally.wasm", tally.variant())
	good := p.pushText(pipeline)
	g := p.follow("site", "stable").runs(good)
	p.send(5)
	g.counts(0)

	p.write("tally.wasm", tally.variant("VERSION 2", "UPGRADES 0"))
	g.runs(p.pushText(pipeline))
	p.send(1)
	must.Equal(t, g.results()[5].Count, 1006)
	g.Kill()
	g.boot().shows("its trial", func(r client.Release) bool { return r.Trial != "" })
	p.run(0, "ctl", "rollback", "--url", g.url)
	p.send(1)
	must.Equal(t, g.runs(good).results()[6].Count, 6)

	// A release that needs a decision is taken once that is made.
	p.write("tally.wasm", tally.variant("VERSION 3"))
	undecided := p.pushText(pipeline)
	g.judges(undecided, "refused", "cannot upgrade").stop()
	p.run(0, "state", "drop", "--state", "site", g.source(), "count")
	p.uplink.down.Store(true)
	g.boot().runs(undecided)
	p.send(1)
	must.Equal(t, g.results()[7].Count, 1)

	p.uplink.down.Store(false)
	renamed := p.pushText(strings.ReplaceAll(pipeline, "count", "sum"))
	g.judges(renamed, "refused", "brume ctl rename")
	p.run(0, "ctl", "rename", "count", "sum", "--url", g.url)
	p.send(1)
	must.Equal(t, g.runs(renamed).results()[8].Count, 2)
	p.run(0, "ctl", "rollback", "--url", g.url)
	p.send(1)
	must.Equal(t, g.runs(undecided).results()[9].Count, 3)
}

func TestPushAndItsMistakes(t *testing.T) {
	t.Parallel()
	s, certs := newSite(t), rig.TempCerts(t)
	addr := rig.StartRegistry(t, &certs).Addr
	source := pressAt(addr, "stable")
	s.makeKey("release", "-algorithm", "ed25519")
	s.write("p.toml", fmt.Sprintf(detectPipeline, `use = "detect"`))
	s.write("readings.jsonl", reading("a", 0, false)+reading("a", 1, true))
	s.setenv("DOCKER_CONFIG", s.path("docker"))
	push := func(status int, file, to string) *process {
		return s.run(status, "push", file, to, "--key", "release.pem")
	}

	push(1, "p.toml", source).says("$SSL_CERT_FILE")
	s.setenv("SSL_CERT_FILE", certs.CAFile)
	push(1, "p.toml", source).says("docker login " + addr)
	s.write("docker/config.json", rig.DockerConfig(addr))
	push(2, "p.toml", "oci://"+addr+"/plant/press").says("has no tag")
	push(2, "p.toml", "oci://me:hunter2@"+addr+"/press:stable").says("docker login").neverSaid("hunter2")
	s.write("secret.toml", printTopic("in", `password = "hunter2"`))
	push(2, "secret.toml", source).says("for anyone to read").neverSaid("hunter2")
	s.run(2, "push", "p.toml", source, "--key", "release.pub").says("has no private key")
	s.run(2, "run", source).says("--trust is missing")
	s.run(2, "run", source, "--trust", "release.pem").says("must stay off gateways")
	s.run(2, "run", "p.toml", "--trust", "release.pub").says("--trust is for pipelines that come from a registry")

	// A release whose inputs end runs as its file would, and a later run has the tag's newest.
	push(0, "p.toml", source)
	s.run(0, "run", source, "--trust", "release.pub").says("2 records in").
		prints(`{"key":"a","time":"2023-11-14T22:13:21Z","changes":{"door":true}}`)
	s.write("p.toml", strings.Replace(s.read("p.toml"), `"door"`, `"ts"`, 1))
	push(0, "p.toml", source)
	s.run(0, "run", source, "--trust", "release.pub").
		prints(`{"key":"a","time":"2023-11-14T22:13:21Z","changes":{"ts":1700000001}}`)
}
