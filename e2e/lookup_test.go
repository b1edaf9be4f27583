package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

// namesAssets gives each record of the topic "assets" its name from the table.
const namesAssets = `
[input.assets]
mqtt = { urls = ["${MQTT}"], topics = ["assets"] }

[actor.named]
from = ["assets"]
use = "lookup"
params = { table = "tables/assets.csv", on = "id" }

[output.names]
from = ["named"]
mqtt = { urls = ["${MQTT}"], topic = "names" }
`

// A namer asks the pipeline for the name of asset 007.
type namer struct {
	broker  mosquitto
	answers *process
	asked   int
}

func newNamer(broker mosquitto) *namer { return &namer{broker: broker, answers: broker.sub("names")} }

func (n *namer) ask() (answer string) {
	n.asked++
	question := fmt.Sprintf(`{"id":"007","n":%d`, n.asked)
	n.broker.pub("assets", []string{question + "}"})
	n.answers.until("an answer", func() (found bool) {
		_, answer, found = strings.Cut(n.answers.Stdout.String(), question+",")
		return found && strings.Contains(answer, "\n")
	})
	return lines(answer)[0]
}

func (n *namer) hears(name string) {
	n.answers.until("the name "+name, func() bool { return n.ask() == fmt.Sprintf(`"name":%q}`, name) })
}

func TestLookupFollowsItsTableAndTakesTheLastGoodOneAlong(t *testing.T) {
	t.Parallel()
	s := newSteered(t, namesAssets)
	s.write("tables/assets.csv", "id,name\n007,Press\n")
	var source *mover
	s.broker.subscribed("assets", func() *process {
		source = s.mover("a", "p.toml")
		return source.process
	})
	target, n := s.mover("b", accepting...), newNamer(s.broker)
	n.hears("Press")
	s.write("tables/assets.csv", "\ufeffname;id\r\nLathe;007\r\n")
	n.hears("Lathe")

	s.write("tables/assets.csv", "id,name\n007,Saw\n007,Kiln\n")
	source.until("a warning", func() bool {
		if answer := n.ask(); answer != `"name":"Lathe"}` {
			t.Fatalf("a broken table gave %s", answer)
		}
		return strings.Contains(source.Stderr.String(), "tables/assets.csv:3: ")
	})
	source.moveTo(target).exits(0)
	source.exits(0)
	n.hears("Lathe")
	target.stop()
	target.restart()
	n.hears("Lathe")
}

func TestAMeshCarriesATable(t *testing.T) {
	g := newGateways(t, "gw1", "gw2", "gw3")
	g.write("files/p.toml", g.read("files/p.toml")+namesAssets)
	g.write("files/tables/assets.csv", "id,name\n007,Press\n")
	g.broker.subscribed("assets", func() *process {
		g.boot()
		return g.members["gw1"]
	})
	n := newNamer(g.broker)
	n.hears("Press")
	g.write("files/tables/assets.csv", "id,name\n007,Lathe\n")
	g.signal("gw1", syscall.SIGHUP)
	n.hears("Lathe")
	g.must(os.RemoveAll(g.path("files")))
	g.members["gw1"].stop()
	g.owner("gw1")
	n.hears("Lathe")
}

const lookupFromFile = `[input.in]
file = { paths = ["in.csv"] }
group = "edge"

[actor.named]
from = ["in"]
use = "lookup"
params = { table = "tables/assets.csv", on = "${FIELD}", column = "id" }
group = "edge"

[actor.hot]
from = ["named"]
use = "select"
params.where = "temp > limit"
params.add.over = "temp - limit"
group = "edge"

[output.out]
from = ["hot"]
stdout = {}
group = "edge"
`

func TestATableIsCheckedPackedAndSplit(t *testing.T) {
	desk := newSite(t)
	desk.write("p.toml", lookupFromFile)
	desk.run(2, "pack", "p.toml", "-o", "p").says("p.toml:8: actor.named.params.table: ", "does not exist")
	desk.write("tables/assets.csv", "id,limit\n007,80\n7,60\n1.10,50\n")
	desk.run(0, "pack", "p.toml", "-o", "p")
	desk.run(0, "split", "p.toml", "-o", "parts")
	desk.write("varied.toml", strings.Replace(lookupFromFile, "tables/assets.csv", "${T:-tables/assets.csv}", 1))
	desk.run(2, "pack", "varied.toml", "-o", "varied").says("varied.toml:8: ", "can't come from a variable")

	desk.setenv("FIELD", "machine")
	desk.write("tables/assets.csv", "id,limit\n007,80\n7\n")
	desk.write("p.toml", strings.Replace(lookupFromFile, "temp > limit", "temp = limit", 1))
	desk.run(2, "check", "p.toml").says("p.toml:8: actor.named.params.table: tables/assets.csv:3: the row has 1 cell",
		"p.toml:14: actor.hot.params.where: at character 6: ")

	desk.write("in.csv", "machine,temp\n007,70\n7,70\n1.1,70\n1.10,70\n")
	want := []string{`{"machine":7,"temp":70,"limit":60,"over":10}`, `{"machine":1.10,"temp":70,"limit":50,"over":20}`}
	desk.exec(0, desk.path("p")).prints(want...)
	desk.run(0, "run", "parts/edge.toml").prints(want...)
}
