package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestRescaleAndSwapUnderLoad(t *testing.T) {
	s := newSteered(t, "").begin()
	s.keys = 50
	modules := []string{s.variant("TWIN"), s.variant()}
	s.underLoad(2000, func() {
		for round := range 20 {
			s.rescale(fmt.Sprint([]int{4, 1, 7, 2, 128}[round%5]))
			if wasm := modules[round%2]; !s.swap(wasm).Running { // The machine is very busy.
				s.logged("a new module has taken over", round+1)
			}
		}
	})
	s.logged("a new module has taken over", 20)
	s.undisturbed()
}

func TestABadModuleLeavesTheOldOne(t *testing.T) {
	s := newSteered(t, "parallelism = 2"+readAlarms).begin()
	s.send(6)
	for why, wasm := range map[string]string{
		"WebAssembly":                   "not a module",
		"cannot upgrade from version 0": s.variant("VERSION 1"),
		`has no port \"alarm\"`:         s.variant("NO_PORT"),
	} {
		s.refuses("PUT", tallyModule, wasm, http.StatusUnprocessableEntity, why)
	}
	trap := s.variant("TRAP")
	s.swapIdle(trap)
	s.says("trapped on the first records", "broken on purpose")
	s.underLoad(0, func() {
		status, why := http.StatusOK, "" // That is the answer if no record comes in time.
		rig.Until(func() bool {
			status, why = s.try("PUT", "/v1/pipelines/p"+tallyModule, trap)
			return status != http.StatusOK
		})
		if status != http.StatusUnprocessableEntity || !strings.Contains(why, "broken on purpose") {
			t.Errorf("a module that traps got %d %s", status, why)
		}
	})
	s.runs(s.variant(), "", 2)
	s.undisturbed()
	if shown := s.run(0, "state", "show", "p.toml").Stdout.String(); strings.Contains(shown, "module") {
		t.Errorf("the store has kept a refused module:\n%s", shown)
	}
}

func TestASwapUpgradesStateAndReadsNewFields(t *testing.T) {
	s := newSteered(t, "").begin()
	ends := func(want string) {
		t.Helper()
		if got := s.results(); !strings.HasPrefix(got[len(got)-1], want) {
			t.Fatalf("the last result is %s, want %s", got[len(got)-1], want)
		}
	}
	s.send(3)
	first, second := s.variant("VERSION 1", "UPGRADES 0"), s.variant("VERSION 2", "UPGRADES 1", "NOTE")
	s.order("pause")
	s.swap(first)
	s.order("resume")
	s.send(1)
	ends(`{"n":4,"count":1002,`)
	s.refuses("PUT", tallyModule, s.variant(), http.StatusUnprocessableEntity, "cannot upgrade from version 1")
	s.refuses("PUT", tallyModule, second, http.StatusUnprocessableEntity, "cannot upgrade from version 0")

	s.send(2) // Now every key is at version 1.
	s.swapIdle(second)
	ends(`{"n":9,"count":3003,"note":"note 9"}`)
	for range 4 { // The batches that were read ahead lack the field, and the later ones have it.
		s.send(1)
		ends(fmt.Sprintf(`{"n":%d,"count":%d,"note":"note %[1]d"}`, s.sent, 3000+(s.sent+2)/3))
	}

	// Ending the swap would bring back a module that cannot read this state.
	s.write("tally.wasm", s.variant("TWIN"))
	s.refuses("POST", "/reload", "", http.StatusUnprocessableEntity, "cannot upgrade from version 2")
	s.write("tally.wasm", second)
	s.order("reload")
	s.send(2)
	ends(`{"n":15,"count":3005,"note":"note 15"}`)
	s.stop().says(" 0 set aside")
}

func TestChangesLastUntilTheFileSaysOtherwise(t *testing.T) {
	s := newSteered(t, "").begin()
	twin := s.variant("TWIN")
	s.send(3)
	s.rescale("3")
	s.swapIdle(twin)
	s.Kill()
	s.begin().runs(twin, "", 3)
	s.send(3)

	s.write("p.toml", tallyPipeline+readAlarms)
	s.order("reload")
	s.runs(twin, "", 3)
	s.stop()
	s.run(0, "state", "verify", "p.toml")
	if shown := s.run(0, "state", "show", "p.toml").
		Stdout.String(); !strings.Contains(shown, "parallelism 3, module "+digestOfModule(twin)) {
		t.Errorf("state show printed\n%s", shown)
	}
	s.begin().runs(twin, "", 3)
	s.send(3)
	s.stop()

	s.write("p.toml", tallyPipeline+"parallelism = 2")
	s.begin().runs(twin, "", 2)
	s.send(3)
	other := s.variant("NO_PORT")
	s.write("tally.wasm", other)
	s.order("reload")
	s.runs(other, "", 2)
	s.says("whose module takes the place")
	s.send(3)
	s.write("p.toml", tallyPipeline) // What has ended does not come back with the old files.
	s.write("tally.wasm", s.variant())
	s.order("reload")
	s.runs(s.variant(), "", 1)
	s.undisturbed()
}

func TestACandidateWaitsThroughRestartsAndReloads(t *testing.T) {
	s := newSteered(t, "").begin()
	first, twin, portless := s.variant(), s.variant("TWIN"), s.variant("NO_PORT")
	s.send(3)
	if s.swap(portless).Running {
		t.Error("it has taken over with no record to try it on")
	}
	s.Kill()
	s.begin().runs(first, portless, 1)
	s.write("p.toml", tallyPipeline+readAlarms)
	s.order("reload")
	s.says("no longer fits")
	s.runs(first, "", 1)

	s.order("pause")
	s.swap(s.variant("TRAP"))
	s.swap(twin)
	s.rescale("2")
	s.order("reload")
	s.runs(first, twin, 2)
	s.stop()
	s.begin().send(3)
	s.runs(twin, "", 2)

	s.write("p.toml", tallyPipeline)
	s.order("reload")
	s.swapIdle(portless)
	s.write("p.toml", tallyPipeline+readAlarms)
	s.refuses("POST", "/reload", "", http.StatusUnprocessableEntity, "the module that was swapped in")
	s.swapIdle(first)
	if s.order("reload").Operators[0].Swapped {
		t.Error("the file's own module has not ended the swap")
	}
	s.undisturbed()
}

func TestSHA256RefusesASwap(t *testing.T) {
	s := newSteered(t, "")
	s.write("p.toml", fmt.Sprintf("%ssha256 = %q", tallyPipeline, digestOfModule(s.variant())))
	s.begin().refuses("PUT", tallyModule, s.variant("TWIN"), http.StatusConflict, "sha256 pins")
	s.send(3)
	s.runs(s.variant(), "", 1)
}

const moreInput = "[output.print]\nfrom = 'more'\nstdout = {}\n[input.more]\n"

func TestReloadUnderLoad(t *testing.T) {
	s := newSteered(t, "").begin()
	s.keys = 20
	twin := s.variant("TWIN")
	s.underLoad(500, func() {
		for round := range 6 {
			s.write("p.toml", fmt.Sprintf("%sparallelism = %d", tallyPipeline, 1+round%3))
			s.hangUp()
			s.swap(s.variant()) // It goes to one version or the other, and is not refused.
			s.logged("reloaded", round+1)
		}
		s.runs(s.variant(), "", 3)
		s.swap(twin)
		s.runs(twin, "", 3)

		s.write("folder/file", "")
		for i, bad := range []struct{ text, why string }{
			{tallyPipeline + "paralelism = 2", `did you mean "parallelism"`},
			{strings.Replace(tallyPipeline, `"machine"`, `"n"`, 1), "its key has changed"},
			{`name = "other"` + tallyPipeline, "keeps its name"},
			{tallyPipeline + "[output.more]\nfrom = 'tally'\nfile = { path = 'folder' }",
				"the old one runs on: output.more"},
			{tallyPipeline + moreInput + "file = { paths = ['missing.jsonl'] }",
				"the old one runs on: input.more: no file"},
		} {
			s.write("p.toml", bad.text)
			s.hangUp()
			s.logged("not reloaded", i+1)
			s.says(bad.why)
			s.runs(twin, "", 3)
		}
	})
	s.write("p.toml", tallyPipeline+"parallelism = 3")
	s.order("reload")
	s.runs(twin, "", 3)
	s.undisturbed()
}

func TestAReloadHandsOverAListeningPort(t *testing.T) {
	addr, err := rig.FreeAddr()
	must.OK(t, err)
	s := newSteered(t, fmt.Sprintf("%shttp_server = { address = %q }", moreInput, addr)).begin()
	for n := 1; n <= 3; n++ {
		s.order("reload")
		rig.Until(func() bool {
			response, err := http.Post("http://"+addr+"/post", "application/json", strings.NewReader(numbers(n, n)[0]))
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		})
		s.streams(numbers(1, n)...)
	}
}

func TestWatchReloadsForTheFileAndItsModule(t *testing.T) {
	s := newSteered(t, "").begin("--watch")
	other := s.variant("NO_PORT")
	s.underLoad(0, func() {
		s.write("tally.wasm", other)
		s.runs(other, "", 1)
		s.write("p.toml", tallyPipeline+"parallelism = ")
		s.says("not reloaded")
		s.write("p.toml", tallyPipeline+"parallelism = 2")
		s.runs(other, "", 2)
	})
	s.undisturbed()
}

func TestPauseAndResume(t *testing.T) {
	s := newSteered(t, "").begin()
	s.send(3)
	s.order("pause")
	if state := s.order("reload").State; state != "paused" {
		t.Errorf("after a reload it is %s", state)
	}
	s.broker.pub("in", s.readings(300))
	s.rescale("2") // It commits, so whatever had been run would now come out.
	if p := steer[client.Pipeline](s, "GET", "", ""); p.Operators[0].In.Total != 0 ||
		len(lines(s.read("results.jsonl"))) != 3 {
		t.Errorf("it ran while paused: %+v", p)
	}
	s.order("resume")
	s.undisturbed()
}

func TestAutoFollowsTheLoadUnlessPinned(t *testing.T) {
	s := newSteered(t, "parallelism = 'auto'\nmax_parallelism = 2\nlatency_target = '1ms'\ntimeout = '1m'")
	s.keys = 20
	slow := s.variant("SLOW")
	s.write("tally.wasm", slow)
	s.begin().rescale("5")
	s.says("no longer follows the load")
	s.run(0, "ctl", "--url", "http://"+s.addr, "parallelism", "tally", "auto").prints("2 (auto)")
	s.runs(slow, "", 2)
	s.stop()
	s.begin().runs(slow, "", 1)
	s.until("more instances", func() bool {
		s.send(20)
		return strings.Contains(s.Stderr.String(), "parallelism is now 2, as it")
	})
	s.runs(slow, "", 2)

	s.write("p.toml", tallyPipeline)
	s.order("reload")
	s.refuses("PUT", tallyParallelism, `{"parallelism":"auto"}`, http.StatusConflict, "change the pipeline file")
	s.undisturbed()
}
