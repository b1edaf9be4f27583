package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/rig"
)

// Each victim's pipeline goes to and fro under load, and each move is interrupted first:
// at every step, both before the target gets the call and after it has done it.
func TestMigrationInterruptedAtEachStep(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"source", "target", "both", "command", "link"} {
		t.Run(victim, func(t *testing.T) {
			s, source, target := movers(t, "", accepting...)
			s.underLoad(100, func() {
				for _, step := range []string{"offer", "copy", "check", "prepare", "release"} {
					for _, done := range []bool{false, true} {
						t.Logf("from %s at %s, done: %t", source.name, step, done)
						interrupt(source, target, victim, step, done)
						source.moveTo(target).exits(0)
						target.works()
						if source.settles(); source.has() {
							t.Fatal("both hosts have the pipeline")
						}
						source, target = target, source
					}
				}
			})
			s.endsOn(source)
		})
	}
}

// interrupt breaks off one move, and checks that the hosts agree on the right owner with no help.
func interrupt(source, target *mover, victim, step string, done bool) {
	t := source.t
	reached, struck := make(chan struct{}), make(chan struct{})
	strike := sync.OnceFunc(func() { close(struck) })
	defer strike()
	var once sync.Once
	target.setTrap(func(r *http.Request, now string, forward, answer func()) {
		first := false
		if now == step {
			once.Do(func() { first = true })
		}
		if !first || done {
			forward()
		}
		if !first {
			answer()
			return
		}
		close(reached)
		switch <-struck; {
		case victim == "target" && done:
			answer()
		case victim == "command" && step != "release":
			<-r.Context().Done() // The source must give up by itself.
		}
	})
	command := source.moveTo(target)
	select {
	case <-reached:
	case <-command.Done():
		command.fatalf("it never got to %s", step)
	}
	if target.has() != (step == "release" && done) {
		t.Fatal("the target does not run the pipeline exactly when it has heard of the release")
	}
	killed := map[string][]*mover{"source": {source}, "target": {target}, "both": {source, target}}[victim]
	for _, m := range killed {
		m.Kill()
	}
	if victim == "command" {
		command.Kill()
	}
	strike()
	<-command.Done()
	for _, m := range killed {
		m.restart()
	}

	owner, other := source, target
	if step == "release" || step == "prepare" && done && victim == "target" {
		owner, other = target, source
	} else if command.Cmd.ProcessState.Success() {
		command.fatalf("it claims to have moved the pipeline")
	}
	source.settles()
	target.settles()
	if owner.works(); other.has() {
		t.Fatal("both hosts have the pipeline")
	}
}

func TestAMovedPipelineKeepsItsIdentityAndStaysAway(t *testing.T) {
	s, a, b := movers(t, `
[output.cloud]
from = ["tally"]
mqtt = { urls = ["${MQTT}"], topic = "out" }
id_field = "id"
`)
	s.process = a.process
	cloud := s.broker.sub("out")
	s.send(100)
	_, err := a.api.Rescale(t.Context(), "p", "tally", 2)
	s.must(err)
	twin := s.variant("TWIN")
	s.underLoad(200, func() {
		_, err := a.api.Swap(t.Context(), "p", "tally", []byte(twin))
		s.must(err)
		s.write("p.toml", "an edit that was never loaded")
		a.moveTo(b).exits(0).shows("p runs on "+b.url(), "paused for")
	})
	a.exits(0).says("moved to "+b.door).neverSaid(a.token(), b.token())
	a.moveTo(b).exits(0).prints("p runs on " + b.url())

	s.write("p.toml", tallyPipeline)
	a.relaunch().exits(2).says("it was moved to "+b.door, "a/p/migration").neverSaid("connected")
	s.write("other.toml", printTopic("other", ""))
	a.args = append(a.args, "other.toml")
	s.broker.subscribed("other", a.relaunch).says("it was moved to", "listening on")
	s.broker.pub("other", numbers(1, 1))
	if a.streams(numbers(1, 1)...); a.has() {
		t.Fatal("the source runs the pipeline again")
	}

	b.neverSaid(a.token(), b.token()).stop()
	s.broker.pub("in", s.readings(100)) // These wait in the session that has moved.
	b.restart()
	_, err = b.api.Reload(t.Context(), "p")
	s.must(err)
	o, err := b.api.Operator(t.Context(), "p", "tally")
	if s.must(err); o.Parallelism != 2 || o.SHA256 != digestOfModule(twin) {
		t.Errorf("the target runs %d instances of %s", o.Parallelism, o.SHA256)
	}
	b.stop()
	b.args = []string{"--accept", "--allow-var", "MQTT"}
	if b.restart().says("p: stopped", "--allow-dir"); b.has() {
		t.Fatal("the target runs what it no longer allows")
	}
	b.stop()
	b.args = accepting
	b.restart()

	// A result may come twice, but then with the same ID, and the numbers go on from host to host.
	results, numbers := map[string]int{}, map[string]bool{}
	cloud.until("every result", func() bool {
		for _, line := range lines(cloud.Stdout.String()) {
			var result struct {
				ID string
				N  int
			}
			s.must(json.Unmarshal([]byte(line), &result))
			results[result.ID], numbers[result.ID[16:]] = result.N, true
		}
		return len(results) >= s.sent
	})
	if len(results) != s.sent || len(numbers) != s.sent || !numbers[fmt.Sprint("-cloud-", s.sent)] {
		t.Errorf("%d results have %d IDs, with %d numbers", s.sent, len(results), len(numbers))
	}
	s.endsOn(b)
}

func TestAReleaseThatTheTargetHasNotHeard(t *testing.T) {
	for _, carrier := range []string{"the source", "the command"} {
		t.Run(carrier, func(t *testing.T) {
			s, a, b := movers(t, "")
			s.broker.pub("in", s.readings(100))
			reached := make(chan struct{})
			arrive := sync.OnceFunc(func() { close(reached) })
			b.setTrap(func(r *http.Request, step string, forward, answer func()) {
				if step == "release" {
					arrive()
					<-r.Context().Done()
					return
				}
				forward()
				answer()
			})
			command := a.moveTo(b)
			select {
			case <-reached:
			case <-command.Done():
				command.fatalf("it never got to the release")
			}
			command.Kill()
			a.Kill()
			b.Kill()
			b.setTrap(func(*http.Request, string, func(), func()) {})
			s.broker.pub("in", s.readings(100))
			b.restart().says("waiting for " + a.url())
			if a.restart().says("trying again"); a.has() || b.has() {
				t.Fatal("a host runs the pipeline")
			}
			if carrier == "the source" {
				b.trap.Store(nil)
			} else {
				a.moveTo(b).exits(0)
			}
			a.exits(2).says("it was moved to")
			s.endsOn(b)
		})
	}
}

func TestAStuckOutputMovesWithItsBacklog(t *testing.T) {
	t.Parallel()
	s := newSteered(t, "")
	uplink := rig.StartProxy(t, s.broker.Addr)
	s.write("p.toml", tallyPipeline+fmt.Sprintf(
		"[output.cloud]\nfrom = [\"sensors\"]\nmqtt = { urls = [\"tcp://%s\"], topic = \"out\" }\n", uplink.Addr))
	cloud := s.broker.sub("out")
	var a *mover
	s.process = s.broker.subscribed("in", func() *process { a = s.mover("a", "p.toml"); return a.process })
	b := s.mover("b", accepting...)
	s.send(1)
	cloud.printed(1)
	uplink.Stall()
	s.send(100)

	// A target that hangs in the pause is given up on.
	b.setTrap(func(r *http.Request, step string, forward, answer func()) {
		if forward(); step == "prepare" {
			<-r.Context().Done()
		}
		answer()
	})
	a.moveTo(b, "--max-pause", "100ms").exits(1).says("p stays where it is", "longest pause")
	s.send(100)
	b.trap.Store(nil)

	a.moveTo(b).exits(0)
	a.exits(0).says("the pipeline is being handed over") // It was cut off, not waited out.
	uplink.Cut()
	uplink.Resume()
	cloud.until("every record", func() bool {
		seen := map[string]bool{}
		for _, line := range lines(cloud.Stdout.String()) {
			seen[line] = true
		}
		return len(seen) == s.sent
	})
	s.endsOn(b)
}

func TestMigrationsThatAreRefused(t *testing.T) {
	s, a, b := movers(t, "")
	s.process = a.process
	s.send(10)
	a.moveTo(s.mover("closed", "--state", "closed", s.idle("idle", ""))).exits(2).says("--accept")
	a.moveTo(s.mover("strict", "--accept")).exits(2).says("p stays where it is",
		"p.toml:3", "--allow-var MQTT", "--allow-dir")
	if s.has("strict/p") {
		t.Error("a pipeline that was refused has left a folder")
	}
	a.moveTo(b, "--to-token-file", "a.token").exits(2).says("--to wants another token")
	a.moveTo(a).exits(2).says("--accept")

	_, err := a.api.Pause(t.Context(), "p")
	s.must(err)
	a.moveTo(b).exits(2).says("resume it first")
	_, err = a.api.Resume(t.Context(), "p")
	s.must(err)
	s.write("tally.wasm", s.variant("TWIN"))
	a.moveTo(b).exits(2).says("has changed since it was loaded")
	s.write("tally.wasm", s.variant())

	s.mover("memory", s.idle("memory/p", "[state]\nstore = \"memory\"")).moveTo(b).exits(2).says("in memory", "--state")
	secret := s.mover("secret",
		s.idle("secret/p", "[output.web]\nfrom = [\"in\"]\nhttp_client = { url = \"http://me:hunter2@"+b.addr+"\" }"))
	secret.moveTo(b).exits(2).says("the password in this URL").neverSaid("hunter2")

	own := s.mover("own", append(accepting, s.idle("own/p", ""))...)
	a.moveTo(own).exits(2).says("has a pipeline named p already")
	own.stop()
	own.args = accepting
	a.moveTo(own.restart()).exits(2).says("has state of its own")
	if !s.has("own/p/state.db") {
		t.Error("the target's own state is gone")
	}

	// A ticket is no token, and cannot start a copy that is not complete.
	ticket, err := b.api.Invite(t.Context(), client.Invitation{Pipeline: "p"})
	s.must(err)
	holder, err := client.New(client.Options{URL: b.url(), Token: ticket.Secret})
	s.must(err)
	if _, err := holder.Migrations(t.Context()); err == nil || !strings.Contains(err.Error(), "token") {
		t.Errorf("a ticket lists the migrations: %v", err)
	}
	if _, err := holder.Release(t.Context(), ticket.ID); err == nil ||
		!strings.Contains(err.Error(), "expects no pipeline") {
		t.Errorf("a ticket releases nothing: %v", err)
	}
	s.run(2, "run", "--accept").says("--listen")
	s.run(2, "run", "--allow-var", "A", "p.toml").says("--accept")
	s.send(10)
	s.endsOn(a)
}

// idle writes a pipeline that gets no record, and returns its file's name.
func (s *steered) idle(name, more string) string {
	s.write(name+".toml", "[input.in]\nmqtt = { urls = [\"${MQTT}\"], topics = [\"idle\"] }\n[output.out]\n"+
		"from = [\"in\"]\ndrop = {}\n"+more)
	return name + ".toml"
}

func TestMigrationOverTLSLeavesAFileBehind(t *testing.T) {
	t.Parallel()
	s, certs := newSteered(t, ""), rig.TempCerts(t)
	secure := []string{"--tls-cert", certs.ServerCertFile, "--tls-key", certs.ServerKeyFile}
	var from string
	s.process = s.broker.subscribed("in", func() (p *process) {
		p, from = s.serve(append(secure, "--state", "a", "p.toml")...)
		return p
	})
	s.must(os.Mkdir(s.path("there"), 0o755))
	b, to := s.serve(append(secure, "--state", "b", "--accept", "--allow-var", "MQTT", "--allow-dir", "there")...)
	s.send(10)
	s.run(0, "migrate", "p", "--from", from, "--to", to, "--from-ca", certs.CAFile, "--to-ca", certs.CAFile)
	s.exits(0)
	s.broker.pub("in", s.readings(10))
	b.until("the later results", func() bool { return len(lines(s.read("there/results.jsonl"))) >= 10 })
	s.write("results.jsonl", s.read("results.jsonl")+s.read("there/results.jsonl"))
	s.endsOn(&mover{process: b})
}
