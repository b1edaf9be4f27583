package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// pressPipeline ends in the actor's table, so that options can be added.
const pressPipeline = `
[input.readings]
file = { paths = ["readings.jsonl"], follow = true }
key = "machine"

[output.results]
from = ["count"]
file = { path = "${SITE}.jsonl" }

[actor.count]
from = ["readings"]
script = "count.js"
`

// pressScript numbers the readings, so the results show one that is lost or repeated, and state that is.
func pressScript(version int) string {
	return fmt.Sprintf(`export function receive(record, ctx) {
  if (%d < 0) throw new Error("broken on purpose");
  ctx.state.count = (ctx.state.count ?? 0) + 1;
  ctx.emit({ n: record.n, count: ctx.state.count, version: %[1]d });
}`, version)
}

const brokenScript = -1

// A plant is a registry, a laptop that pushes to it, and the readings that all gateways get.
type plant struct {
	*site
	registry *rig.Registry
	uplink   *uplink
	sent     int
}

func newPlant(t *testing.T) *plant {
	t.Parallel()
	p := &plant{site: newSite(t), registry: rig.StartRegistry(t, nil)}
	p.uplink = newUplink(t, p.registry.Addr)
	p.write("docker/config.json", rig.DockerConfig(p.registry.Addr, p.uplink.addr))
	p.setenv("DOCKER_CONFIG", p.path("docker"))
	p.setenv("BRUME_TOKEN", steerToken)
	p.makeKey("release", "-algorithm", "ed25519")
	p.write("press.toml", pressPipeline)
	p.write("count.js", pressScript(1))
	p.write("readings.jsonl", "")
	return p
}

func (s *site) makeKey(name string, kind ...string) {
	openssl := rig.Need(s.t, "openssl")
	s.exec(0, openssl, append([]string{"genpkey", "-out", name + ".pem"}, kind...)...)
	s.exec(0, openssl, "pkey", "-in", name+".pem", "-pubout", "-out", name+".pub")
}

func pressAt(host, tag string) string { return "oci://" + host + "/plant/press:" + tag }

// push publishes a file, or promotes a release, and returns the digest.
func (p *plant) push(from, tag string, flags ...string) string {
	p.t.Helper()
	args := append([]string{"push", from, pressAt(p.registry.Addr, tag), "--key", "release.pem"}, flags...)
	return strings.TrimSpace(p.run(0, args...).Stdout.String())
}

func (p *plant) pushScript(version int, tag string) string {
	p.t.Helper()
	p.write("count.js", pressScript(version))
	return p.push("press.toml", tag)
}

func (p *plant) pushText(pipeline string) string {
	p.t.Helper()
	p.write("press.toml", pipeline)
	return p.push("press.toml", "stable")
}

func (p *plant) send(n int) {
	file := must.Get(os.OpenFile(p.path("readings.jsonl"), os.O_WRONLY|os.O_APPEND, 0))(p.t)
	defer file.Close()
	must.Get(file.WriteString(asLines(series(`{"machine":"a","n":%d}`, p.sent+1, p.sent+n))))(p.t)
	p.sent += n
}

// An uplink is the gateways' way to the registry.
type uplink struct {
	addr string
	down atomic.Bool
	// cutAfter, unless it is 0, ends each download after that many bytes. With once, the link then goes down.
	cutAfter atomic.Int64
	once     atomic.Bool
	// downloaded counts the bytes of blobs.
	downloaded atomic.Int64
}

func newUplink(t *testing.T, registry string) *uplink {
	u := new(uplink)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry})
	proxy.FlushInterval, proxy.ErrorHandler = -1, func(http.ResponseWriter, *http.Request, error) {}
	proxy.ModifyResponse = func(r *http.Response) error {
		if strings.Contains(r.Request.URL.Path, "/blobs/") && r.StatusCode < http.StatusMultipleChoices {
			if n := u.cutAfter.Load(); n > 0 && n < r.ContentLength {
				r.Body = struct {
					io.Reader
					io.Closer
				}{io.LimitReader(r.Body, n), r.Body}
				r.ContentLength = n
				u.down.Store(u.once.Load())
			}
			u.downloaded.Add(r.ContentLength)
		}
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if u.down.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	u.addr = server.Listener.Addr().String()
	return u
}

// A follower is one gateway.
type follower struct {
	*process
	plant          *plant
	name, tag, url string
	flags          []string
}

// follow starts a gateway, whose trials last for ever unless a flag says otherwise.
func (p *plant) follow(name, tag string, flags ...string) *follower {
	return (&follower{plant: p, name: name, tag: tag, flags: flags}).boot()
}

func (g *follower) source() string { return pressAt(g.plant.uplink.addr, g.tag) }

func (g *follower) boot() *follower {
	addr := must.Get(rig.FreeAddr())(g.plant.t)
	cmd := g.plant.command(brume, append([]string{
		"run", g.source(), "--trust", "release.pub", "--poll", "200ms", "--trial",
		"1h", "--state", g.name, "--listen", addr,
	}, g.flags...)...)
	cmd.Env = append(cmd.Env, "SITE="+g.name)
	g.process, g.url = g.plant.launch(cmd), "http://"+addr
	return g
}

// shows waits until the gateway's status meets a condition.
func (g *follower) shows(what string, condition func(client.Release) bool) (r client.Release) {
	g.t.Helper()
	api := must.Get(client.New(client.Options{URL: g.url, Token: steerToken}))(g.t)
	g.until(what, func() bool {
		var err error
		r, err = api.ReleaseStatus(g.t.Context())
		return err == nil && condition(r)
	})
	return r
}

func (g *follower) runs(digest string) *follower {
	g.t.Helper()
	g.shows("it run "+digest, func(r client.Release) bool { return r.Digest == digest })
	return g
}

// judges waits until a release has an outcome, and checks the reason.
func (g *follower) judges(digest, outcome string, reason ...string) *follower {
	g.t.Helper()
	r := g.shows(digest+" "+outcome, func(r client.Release) bool {
		return r.LastAttempt != nil && r.LastAttempt.Digest == digest && r.LastAttempt.Outcome == outcome
	})
	must.Contain(g.t, r.LastAttempt.Reason, reason...)
	return g
}

// looksAgain waits until the gateway has looked at its tag a few more times.
func (g *follower) looksAgain() *follower {
	g.t.Helper()
	for range 3 {
		last := g.shows("a status", func(client.Release) bool { return true }).Checked
		g.shows("another look", func(r client.Release) bool { return r.Checked.After(last) })
	}
	return g
}

type pressResult struct{ N, Count, Version int }

// results waits until every reading has a result.
func (g *follower) results() (all []pressResult) {
	g.t.Helper()
	got := func() []string { return lines(g.plant.read(g.name + ".jsonl")) }
	g.until(fmt.Sprint(g.plant.sent, " results"), func() bool { return len(got()) >= g.plant.sent })
	for _, line := range got() {
		var r pressResult
		must.OK(g.t, json.Unmarshal([]byte(line), &r))
		all = append(all, r)
	}
	return all
}

// counts checks that each reading was counted once and in order, and the last by a version.
func (g *follower) counts(version int) *follower {
	g.t.Helper()
	all := g.results()
	for i, r := range all {
		if r.N != i+1 || r.Count != i+1 || i == len(all)-1 && r.Version != version {
			g.fatalf("result %d of %d is %+v, and the last should be of version %d", i+1, len(all), r, version)
		}
	}
	return g
}
