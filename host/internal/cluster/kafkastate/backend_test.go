package kafkastate_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate"
	"github.com/brume-edge/brume/host/internal/wiring"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/plugins"
	"github.com/brume-edge/brume/sdk/go/actor"
)

const head = `
[state]
store = "kafka"
[input.keyed]
kafka = { seed_brokers = ["k:1"], topics = ["a"] }
key = "@kafka_key"
%s
[input.loose]
kafka = { seed_brokers = ["k:1"], topics = ["b"] }
key = "machine"
%s
[output.out]
from = ["keyed", "loose", "last"]
stdout = {}
`

func node(name, from, code string) string {
	if !strings.HasPrefix(code, "mapping") {
		code = `params = { fields = ["x"] }` + "\n" + code
	}
	return fmt.Sprintf("[actor.%s]\nfrom = [%s]\n%s\n", name, from, code)
}

func load(t *testing.T, keyed, loose, rest string) (*app.Pipeline, error) {
	a := wiring.NewApp(app.Options{
		Log: slog.New(slog.DiscardHandler), CacheDir: t.TempDir(),
		Actors: map[string]func() actor.Actor{"own": plugins.Standard()["detect"]},
	})
	t.Cleanup(a.Close)
	spec, problems := a.Connectors.Parser(nil).Parse("p.toml", fmt.Appendf(nil, head+"%s", keyed, loose, rest))
	return a.Assemble(t.Context(), spec, problems)
}

func TestRecordsAreRepartitionedOnlyWhereTheyMustBe(t *testing.T) {
	const detect, own, mapping, rekey = `use = "detect"`, `use = "own"`, `mapping = "root = this"`, "\nkey = \"line\""
	for _, c := range []struct{ nodes, links, home string }{
		{node("last", `"keyed"`, detect), "", "a"},
		{node("m", `"keyed"`, mapping) + node("d", `"m"`, detect) + node("last", `"d"`, detect), "", "a"},
		{node("last", `"loose"`, mapping), "", ""},
		{node("last", `"loose"`, detect), "loose.last", ""},
		{node("last", `"keyed"`, detect+rekey), "keyed.last", ""},
		{node("m", `"keyed"`, mapping+rekey) + node("last", `"m"`, detect), "m.last", ""},
		{node("d", `"keyed"`, own) + node("last", `"d"`, detect), "d.last", ""},
		{node("d", `"loose"`, detect) + node("last", `"d"`, detect), "loose.d", ""},
		{node("d", `"loose"`, detect) + node("last", `"d", "keyed"`, detect), "loose.d keyed.last", ""},
		{node("last", `"keyed", "keyed.errors"`, detect), "keyed.last", ""},
	} {
		p, err := load(t, "", "", c.nodes)
		must.OK(t, err)
		layout, _ := kafkastate.TopologyOf(p)
		var links []string
		for _, link := range layout.Links {
			links = append(links, link.Name())
		}
		if got, home := strings.Join(links, " "), strings.Join(layout.Homes["last"], " "); got != c.links ||
			home != c.home {
			t.Errorf("%shas the links %q and the home %q, want %q and %q", c.nodes, got, home, c.links, c.home)
		}
		p.Close()
	}
}

func TestWhatPartitionsCannotShareIsRefused(t *testing.T) {
	plain := node("last", `"keyed"`, `use = "detect"`)
	output := func(component string) string { return plain + "[output.more]\nfrom = [\"last\"]\n" + component }
	input := func(component string) string {
		return node("last", `"more"`, `use = "detect"`) + "[input.more]\n" + component
	}
	for _, c := range []struct{ keyed, loose, rest, want string }{
		{"", `dedupe = "id"`, plain,
			`p.toml:11: input.loose.dedupe: with store = "kafka", a repeat could come in another partition`},
		{"", `watermark = "per_key"`, plain, "a key's records could come in several partitions"},
		{`watermark = "per_key"`, "", node("d", `"keyed"`, `use = "own"`) +
			"[actor.last]\nfrom = [\"d\"]\nuse = \"reorder\"", `which watermark = "per_key" cannot follow`},
		{"", "", plain + `parallelism = "auto"`, "give a number"},
		{"", "", "[actor.last]\nfrom = [\"keyed\"]\nuse = \"silence\"\nparams = { after = \"1m\", expect = [\"a\"] }",
			"each partition would miss the keys of the others"},
		{"", "", input("stdin = {}"), "so it must be kafka"},
		{"", "", input(`kafka = { seed_brokers = ["other:1"], topics = ["c"] }`),
			"give this the seed_brokers of input keyed"},
		{"", "", output(`channel = { url = "kafka://k:1", name = "c" }`), "use a kafka output"},
		{"", "", output("http_server.address = \"127.0.0.1:1\"\ndelivery = \"best_effort\""), "cannot share a port"},
	} {
		if _, err := load(t, c.keyed, c.loose, c.rest); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngave %v, want %q", c.rest, err, c.want)
		}
	}
}
