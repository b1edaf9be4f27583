package operators

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

const lookupPipeline = `
[input.in]
[actor.named]
from = ["in"]
use = "lookup"
params = { table = %q, on = "asset", column = "id" }
[output.out]
from = ["named"]
`

// spellings has identifiers as a record may have them, each with the one that it finds in a table.
var spellings = [][2]string{
	{`7`, "7"}, {`"7"`, "7"}, {`7.0`, "7"}, {`"007"`, "007"}, {`1.10`, "1.10"}, {`"1.10"`, "1.10"}, {`1.1`, "1.1"},
	{`"pr\u0065ss"`, "press"}, {`"Press"`, "Press"}, {`-3`, "-3"}, {`18446744073709551615`, "18446744073709551615"},
	{`18446744073709551614`, "18446744073709551614"}, {`"NaN"`, "NaN"}, {`null`, ""},
}

// lookupTrial returns a trial and what it must emit.
func lookupTrial(t *testing.T, rng *rand.Rand) (tr trial, want outputs) {
	asJSON, readsMissing := rng.IntN(2) == 0, rng.IntN(2) == 0
	table, rows := "name,id\n", map[string]string{}
	if asJSON {
		table = ""
	}
	for _, i := range rng.Perm(len(spellings))[:6] {
		id := spellings[i][1]
		if rows[id] = "asset " + id; asJSON {
			table += fmt.Sprintf("{\"id\":%q,\"name\":%q}\n", id, rows[id])
		} else {
			table += rows[id] + "," + id + "\n"
		}
	}
	path := filepath.Join(t.TempDir(), "assets")
	must.OK(t, os.WriteFile(path, []byte(table), 0o600))
	if tr.text = fmt.Sprintf(lookupPipeline, path); readsMissing {
		tr.text += "[output.missing]\nfrom = [\"named.missing\"]\n"
	}
	want = outputs{}
	for i := range int64(150) {
		key, asset, port := pick(rng, "a", "b", "c", "d"), pick(rng, spellings...), "out"
		// The record may have a name of its own, which the row's replaces, or one further in, which it does not.
		kept := []string{`"asset":` + asset[0], pick(rng, `"v":1.50`, `"v":{"name":1}`, `"v":"name"`)}
		m := sample(key, i, append(kept, pick(rng, nil, []string{`"name":"own"`}, []string{`"n\u0061me":null`})...)...)
		payload := m.Payload
		if name, ok := rows[asset[1]]; ok && asset[1] != "" {
			payload = sample(key, i, append(kept, fmt.Sprintf(`"name":%q`, name))...).Payload
		} else if readsMissing {
			port = "missing"
		}
		tr.messages, want[port] = append(tr.messages, m), append(want[port], emitted{key, i, string(payload), ""})
	}
	return tr, want
}

func TestLookupAgreesWithAMap(t *testing.T) {
	eachSeed(t, 30, func(t *testing.T, rng *rand.Rand) {
		tr, want := lookupTrial(t, rng)
		want.mustEqual(t, tr, tr.run(t, rng))
	})
}

func TestSelectAndLookupAgreeWithTheirModelsAsModules(t *testing.T) {
	rng, modules := rand.New(rand.NewPCG(1, 0)), asModules(t)
	for range 4 {
		tr, want := lookupTrial(t, rng)
		tr.guest = modules
		want.mustEqual(t, tr, tr.play(t, nil))
		tr, want = selectTrial(rng)
		tr.guest = modules
		want.mustEqual(t, tr, tr.play(t, nil))
	}
}
