package split

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// chain folds each value into its key's state, so any change of order shows. Odd values leave by a port.
type chain struct {
	v   actor.Field
	sum actor.State[int64]
	odd actor.Port
}

func (c *chain) Setup(s *actor.Setup) error {
	c.v, c.sum, c.odd = s.Field("v"), actor.NewState[int64](s, "sum"), s.Port("odd")
	return nil
}

func (c *chain) Receive(ctx *actor.Context, rec actor.Record) error {
	v, err := rec.Int(c.v)
	if err != nil {
		return errors.New("no v")
	}
	sum := (c.sum.Get(ctx)*31 + v) % 1009
	if c.sum.Set(ctx, sum); v%2 == 1 {
		ctx.Emit().To(c.odd).Int("v", sum%7).Int("sum", sum).Send()
	} else {
		ctx.Emit().Int("v", sum%7).Int("sum", sum).Send()
	}
	return nil
}

// A draft is a random pipeline with a random cut. Every port has an output, so every difference shows.
type draft struct {
	auto   bool
	text   string
	inputs []string
	// reads has the nodes that each node reads, in order.
	order  []string
	reads  map[string][]string
	chains map[string]bool
}

func randomDraft(rng *rand.Rand) *draft {
	d := &draft{reads: map[string][]string{}, chains: map[string]bool{}}
	groups, watermark := 2+rng.IntN(3), []string{"per_key", "input", "input", "auto"}[rng.IntN(4)]
	perKey := watermark == "per_key"
	d.auto = watermark == "auto"
	add := func(kind, name, options string, from ...string) {
		if from != nil {
			options += "\nfrom = " + inline(listOf(from))
		}
		d.text += fmt.Sprintf("[%s.%s]\ngroup = \"g%d\"\n%s\n", kind, name, rng.IntN(groups), options)
		for _, port := range from {
			d.reads[name] = append(d.reads[name], strings.Split(port, ".")[0])
		}
		d.order = append(d.order, name)
	}
	// Equal times on one edge stay in their order of arrival, so order = "time" gets only ports with no merge behind
	// them.
	var ports, unmerged []string
	for i := range 1 + rng.IntN(2) {
		name := fmt.Sprint("in", i)
		options := "file = { paths = [\"none.jsonl\"] }\nkey = \"k\"\ntime = \"t\"\nmax_delay = \"5s\""
		add(inputKind, name, options+fmt.Sprintf("\nwatermark = %q", watermark))
		d.inputs, ports, unmerged = append(d.inputs, name), append(ports, name), append(unmerged, name)
	}
	for i := range 3 + rng.IntN(6) {
		name, choices := fmt.Sprint("a", i), ports
		options, own := "", []string{name}
		switch kind := rng.IntN(5); {
		case kind == 0:
			options, own = `mapping = 'root.v = if this.v.or(1) % 5 == 0 { throw("five") } else { this.v.or(1) + 1 }'`,
				append(own, name+".errors")
		case kind <= 2:
			options = fmt.Sprintf("use = \"window\"\n"+
				"params = { size = \"%ds\", aggregates = { v = \"count()\", total = \"sum(v)\" } }", 2+rng.IntN(9))
			add(outputKind, "late-"+name, "stdout = {}", name+".late")
		case kind == 3 && !perKey:
			options, choices = "order = \"time\"\n", unmerged
			fallthrough
		default:
			options, own, d.chains[name] = options+`use = "chain"`, append(own, name+".odd"), true
		}
		if !perKey && rng.IntN(4) == 0 {
			options += "\nkey = \"v\""
		}
		var from []string
		for range 1 + rng.IntN(3) {
			from = append(from, choices[rng.IntN(len(choices))])
		}
		slices.Sort(from)
		from = slices.Compact(from)
		add(actorKind, name, options+fmt.Sprintf("\nparallelism = %d", 1+rng.IntN(2)), from...)
		if ports = append(ports, own...); len(from) == 1 && slices.Contains(unmerged, from[0]) {
			unmerged = append(unmerged, own...)
		}
	}
	for _, port := range ports {
		add(outputKind, "out-"+strings.ReplaceAll(port, ".", "-"), "stdout = {}", port)
	}
	return d
}

// A network is some pipelines, whose channels hold what is sent until the test passes it on.
type network struct {
	t        *testing.T
	machines []*machine
	links    []*link
	now      int64
	got      map[string][]string
}

type machine struct {
	*engine.Engine
	net   *network
	spec  *pipeline.Pipeline
	store *store.Memory
	links map[int]*link
}

type link struct {
	to      *machine
	input   int
	waiting []record.Carried
}

func (m *machine) Send(output int, rec *record.Record) {
	payload, err := rec.Bytes()
	must.OK(m.net.t, err)
	name := m.spec.Outputs[output].Name
	m.net.got[name] = append(m.net.got[name],
		fmt.Sprintf("%s %d %s", rec.Key, rec.Time, withoutClock.ReplaceAll(payload, nil)))
}

func (m *machine) DeadLetter(letter *store.DeadLetter) {
	m.net.got[letter.Node] = append(m.net.got[letter.Node], letter.Cause)
}

func (m *machine) carry(output int, c *record.Carried) {
	payload, err := c.Bytes()
	must.OK(m.net.t, err)
	rec := record.Record{
		Key: bytes.Clone(c.Key), Payload: bytes.Clone(payload),
		Time: c.Time, Watermark: c.Watermark, Arrival: c.Arrival,
	}
	m.links[output].waiting = append(m.links[output].waiting, record.Carried{Record: rec, Kind: c.Kind, Port: c.Port})
}

func (m *machine) commit(err error) {
	must.OK(m.net.t, err)
	must.OK(m.net.t, m.store.Commit(m.Cut(nil)))
	m.Committed()
}

func newNetwork(t *testing.T, a *app.App, files ...string) *network {
	n := &network{t: t, got: map[string][]string{}, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()}
	byName := map[any]*link{}
	linkOf := func(c pipeline.Component) *link {
		if byName[c.Options["name"]] == nil {
			byName[c.Options["name"]] = &link{}
			n.links = append(n.links, byName[c.Options["name"]])
		}
		return byName[c.Options["name"]]
	}
	for _, file := range files {
		p, err := a.Load(t.Context(), file)
		must.OK(t, err)
		t.Cleanup(p.Close)
		m := &machine{net: n, spec: p.Spec, store: store.NewMemory(), links: map[int]*link{}}
		m.Engine, err = engine.New(engine.Config{
			Pipeline: p.Spec, Actors: p.Actors, Store: m.store, Sink: m, Carry: m.carry, Log: a.Log,
		})
		must.OK(t, err)
		t.Cleanup(m.Close)
		for i, in := range p.Spec.Inputs {
			if in.Component.IsChannel() {
				l := linkOf(in.Component)
				l.to, l.input = m, i
			}
		}
		for i, out := range p.Spec.Outputs {
			if out.Component.IsChannel() {
				m.links[i] = linkOf(out.Component)
			}
		}
		n.machines = append(n.machines, m)
	}
	return n
}

// reader finds an input that is no channel.
func (n *network) reader(name string) (*machine, int) {
	for _, m := range n.machines {
		if i := slices.IndexFunc(m.spec.Inputs, func(in *pipeline.Input) bool {
			return in.Name == name && !in.Component.IsChannel()
		}); i >= 0 {
			return m, i
		}
	}
	n.t.Fatalf("no part has input %s", name)
	return nil, 0
}

func (n *network) feed(input string, messages []record.Message) {
	m, i := n.reader(input)
	decoder, err := decode.New(decode.Options{
		Key: []string{"k"}, Time: "t", TimeZone: time.UTC, Format: m.spec.Inputs[i].Format, Fields: m.Fields(i),
	})
	must.OK(n.t, err)
	var batch record.Batch
	must.OK(n.t, decoder.Decode(n.t.Context(), messages, n.now, &batch))
	m.commit(m.Step(i, &batch, n.now))
}

func (l *link) pass(count int) {
	items := l.waiting[:count]
	l.waiting = l.waiting[count:]
	if m := l.to; count > 0 && items[count-1].Kind == record.CarriedEnd {
		m.commit(m.Receive(l.input, items[:count-1], m.net.now))
		m.commit(m.End(l.input, true, m.net.now))
	} else if count > 0 {
		m.commit(m.Receive(l.input, items, m.net.now))
	}
}

// stir lets time pass, and some channels deliver some of what they hold.
func (n *network) stir(rng *rand.Rand) {
	n.now += rng.Int64N(int64(time.Second))
	for _, l := range n.links {
		if rng.IntN(3) == 0 {
			l.pass(rng.IntN(len(l.waiting) + 1))
		}
	}
}

// settle goes on until nothing is left to deliver.
func (n *network) settle(rng *rand.Rand) {
	for busy := true; busy; {
		n.now += int64(time.Second)
		for _, m := range n.machines {
			m.commit(m.Tick(n.now))
		}
		busy = slices.ContainsFunc(n.links, func(l *link) bool { return len(l.waiting) > 0 })
		n.stir(rng)
	}
}

func TestRandomCutsGiveTheUnsplitResults(t *testing.T) {
	a := newApp(t)
	var compared, excused, mutual int
	for seed := range uint64(50) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			rng, f := rand.New(rand.NewPCG(seed, 6)), newFolder(t)
			d := randomDraft(rng)
			f.write("whole.toml", d.text)
			result := f.split(Options{Workflow: "whole.toml"})
			var files []string
			for _, m := range result.MicroWorkflows {
				files = append(files, filepath.Join(f.path("parts"), m.Name+".toml"))
			}
			whole, parts := newNetwork(t, a, f.path("whole.toml")), newNetwork(t, a, files...)
			if parts.hasMutualFeeds() {
				mutual++
			}
			// Only a chain that the split warned of, and what follows it, may differ.
			unsure := map[string]bool{}
			for range 2 { // An output may come before its node.
				for _, name := range d.order {
					unsure[name] = d.chains[name] &&
						strings.Contains(strings.Join(result.Warnings, "\n"), "actor."+name+" ") ||
						slices.ContainsFunc(d.reads[name], func(from string) bool { return unsure[from] })
				}
			}
			compare := func(when string) {
				parts.settle(rng)
				for _, name := range d.order {
					got, want := slices.Sorted(slices.Values(parts.got[name])),
						slices.Sorted(slices.Values(whole.got[name]))
					switch same := slices.Equal(got, want); {
					case strings.HasPrefix(name, "late-") && len(got)+len(want) > 0:
						t.Fatalf("%s, %s has %d records split and %d unsplit\n%s",
							when, name, len(got), len(want), d.text)
					case !unsure[name] && !same:
						t.Fatalf("%s, %s has\n%.1500s\nwant\n%.1500s\n%s",
							when, name, strings.Join(got, "\n"), strings.Join(want, "\n"), d.text)
					case !unsure[name]:
						compared += len(want)
					case !same:
						excused++
					}
				}
			}
			clocks := map[string]int{}
			for range 25 {
				input := d.inputs[rng.IntN(len(d.inputs))]
				messages := make([]record.Message, 1+rng.IntN(5))
				for i := range messages {
					clocks[input] += rng.IntN(3)
					messages[i].Payload = fmt.Appendf(nil, `{"k":"m%d","t":%d,"v":%d}`,
						rng.IntN(3), 1_700_000_000+clocks[input]-rng.IntN(5), rng.IntN(10))
				}
				whole.feed(input, messages)
				parts.feed(input, messages)
				parts.stir(rng)
			}
			if !d.auto { // There, a key that has no next record waits for its silence.
				compare("before the end")
			}
			for _, input := range d.inputs {
				m, i := whole.reader(input)
				m.commit(m.End(i, true, whole.now))
				m, i = parts.reader(input)
				m.commit(m.End(i, m.spec.State.Final, parts.now))
				parts.stir(rng)
			}
			compare("after the end")
		})
	}
	t.Logf("compared %d records; %d cuts fed both ways; %d outputs differed after a warning", compared, mutual, excused)
	if compared < 20_000 || mutual < 10 || excused == 0 {
		t.Error("the random pipelines have become too tame")
	}
}

func (n *network) hasMutualFeeds() bool {
	feeds := func(from, to *machine) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(from.links)), func(l *link) bool { return l.to == to })
	}
	return slices.ContainsFunc(n.machines, func(a *machine) bool {
		return slices.ContainsFunc(n.machines, func(b *machine) bool { return feeds(a, b) && feeds(b, a) })
	})
}
