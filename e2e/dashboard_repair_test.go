package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/brume-edge/brume/host/client"
)

// tallying follows a file, and rejects the records whose field is no number.
func tallying(actor, field string) string {
	return fmt.Sprintf(`
		[input.in]
		key = "k"
		%s

		[actor.%[2]s]
		from = ["in"]
		use = "trend"
		params = { field = %[3]q, over = "1h" }

		[output.out]
		from = [%[2]q]
		file = { path = "out.jsonl" }`, following("in.jsonl"), actor, field)
}

func TestDashboardRepairsARunningPipeline(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("in.jsonl", `{"k":"good","a":1,"b":1}`+"\n"+markup+"\n"+`{"k":"odd","a":"x","b":2}`+"\n"+
		strings.Repeat(`{"k":"many","a":"x","b":3}`+"\n", 30))
	b, host := s.watch("p", map[string]string{"p": tallying("wear", "a")})
	b.sees("#letters-note", "^32 stored$")

	// The letters are still in sight after a restart.
	host.stop()
	_, url := s.serve("p.toml")
	b.open(url, dashboardToken)
	b.sees("#problems li", "^wear has 31 dead letters")
	b.sees("#figures div", "^Rejected or late032 stored$")
	rows := func(n int) {
		t.Helper()
		b.until(fmt.Sprintf(`document.querySelectorAll("#letter-list li").length === %d`, n))
	}
	rows(25)
	b.picture("letters")
	b.click("#letters-older")
	rows(32)

	b.choose("#letter-node", "in")
	rows(1)
	b.sees("#letter-list code", "^"+regexp.QuoteMeta(markup)+"$")
	b.click("#letter-list .discard")
	b.click("#confirm button:not([value])")
	b.lacks("#confirm")
	b.click("#letter-list .replay")
	b.sees("#letter-outcome", `^Replayed 1\. 1 failed again\.$`)
	b.sees(`#letter-list .replay[aria-disabled="false"], #letter-list .replay:not([aria-disabled])`, "")
	b.click("#discard-all")
	b.sees("#question", "^Discard the 1 dead letter in the list")
	b.click("#confirm-yes")
	b.sees("#letters-note", "^31 stored, 0 matching$")

	s.write("p.toml", "not = [toml")
	b.click("#reload")
	b.sees("#control-note.problem", `p\.toml:1`)

	reload := func(text, choice string) {
		t.Helper()
		s.write("p.toml", text)
		b.sees(`#reload[aria-disabled="false"]`, "")
		b.click("#reload")
		b.choose("#decide[open] select", choice)
		b.picture("decide")
		b.click("#decide-yes")
		b.sees("#control-note", "^Reloaded")
	}
	reload(tallying("slope", "a"), "rename slope")
	b.click(`.node[title="slope"]`)
	b.sees("#keys", "^good$")
	reload(tallying("slope", "b"), "keep")
	b.click("#keys button")
	b.sees("#key-values", "^count1")

	b.choose("#letter-node", "")
	b.enter("#letter-key", "odd")
	rows(1)
	b.click("#replay-all")
	b.sees("#letters-note", "^30 stored, 0 matching$")
	b.sees("#keys", "odd$")
	b.do(chromedp.Reload())
	b.click("#replay-all")
	b.sees("#letter-outcome", `^Replayed 30\.$`)
	b.sees("#well", "^Nothing is wrong")
	b.sees("#figures div", "^Delivered.*31 in all$")

	s.write("p.toml", tallying("other", "b"))
	b.click("#reload")
	b.choose("#decide[open] select", "drop")
	b.click("#decide-yes")
	b.sees("#node-name", "^other$")
	b.sees("#keys", "^No key has state")
	b.until(`!document.querySelector("main img, main script")`)
}

func TestDashboardShowsTheReleaseAndItsLastAttempt(t *testing.T) {
	p, b := newPlant(t), newBrowser(t)
	g := p.follow("gateway", "stable", "--trial", "200ms")
	g.shows("an answer", func(client.Release) bool { return true })
	b.open(g.url, steerToken)
	b.sees("#absent", "^No pipeline is running yet")
	b.sees("#release-facts div", "^Runningnone yet$")

	short := func(digest string) string { return strings.TrimPrefix(digest, "sha256:")[:12] }
	p.send(30)
	first := p.pushScript(1, "stable")
	b.sees("#uptime", "release "+short(first))
	p.send(30)
	b.sees("#release-facts div", "^Last attempt"+short(first)+": good")
	second := p.pushScript(2, "stable")
	b.sees("#release-facts div", "^Running"+short(second))
	b.click("#rollback")
	b.click("#confirm-yes")
	b.sees("#release-facts div", "^Last attempt"+short(second)+": rolled back")

	refused := p.pushText(strings.ReplaceAll(pressPipeline, "SITE", "NOT_ON_THIS_GATEWAY"))
	b.sees("#release-facts div", "^Last attempt"+short(refused)+": refused")
	b.sees("#problems li", "does not run the latest release[^]*NOT_ON_THIS_GATEWAY")
	b.sees("#release-facts div", "^Running"+short(first))
	b.picture("release")
}
