package deploy

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

// travelling has keyed state, timers, collections, held records, ids, a position and a watermark.
const travelling = `
[input.readings]
file = { paths = ["readings.jsonl"] }
key = "machine"
time = "ts"
max_delay = "2s"
dedupe = "n"

[actor.sums]
from = ["readings"]
use = "window"
params = { size = "7s", aggregates = { count = "count()", sum = "sum(big)", mean = "mean(temp)" } }

[actor.recent]
from = ["readings"]
use = "window"
order = "time"
params = { count = 3, every = 1, aggregates = { from = "first(n)", to = "last(n)" } }

[output.print]
from = ["sums", "recent"]
stdout = {}
`

// checkSavepoints takes a pipeline in mid-stream from one machine to another and back. Each is given as the command
// that runs brume there.
func checkSavepoints(t *testing.T, home, away []string) {
	sh := newShell(t)
	sh.write("p.toml", travelling)
	brume := func(machine []string, args ...string) string {
		t.Helper()
		out, _ := sh.run(machine[0], append(machine[1:len(machine):len(machine)], args...)...)
		return out
	}
	var readings, got strings.Builder
	const leg = 100
	for i, machine := range [][]string{home, away, home} {
		// Each leg starts with a repeat of the last one's end. The values do not fit in 32 bits.
		for n := max(i*leg-1, 0); n < (i+1)*leg; n++ {
			fmt.Fprintf(&readings, `{"ts":%d,"machine":"m%d","n":%d,"big":%d,"temp":%d.25}`+"\n",
				1_700_000_000_000+int64(n)*300, n%5, n, int64(n)<<33, n)
		}
		file, err := os.OpenFile(sh.path("readings.jsonl"), os.O_WRONLY|os.O_CREATE, 0o644)
		must.OK(t, err)
		_, err = file.WriteString(readings.String())
		must.OK(t, errors.Join(err, file.Close()))

		state := fmt.Sprint("leg", i)
		if i > 0 {
			brume(machine, "state", "import", "--as", "move", "--state", state, "p.toml", "p.savepoint")
			if brume(machine, "state", "export", "--state", state, "p.toml", "-") != sh.read("p.savepoint") {
				t.Errorf("%v writes the same state in other bytes", machine)
			}
		}
		got.WriteString(brume(machine, "run", "--state", state, "p.toml"))
		brume(machine, "state", "export", "--state", state, "p.toml", "p.savepoint")
	}
	want := brume(home, "run", "--state", "unbroken", "p.toml")
	if got.String() != want || !strings.Contains(want, `"sum"`) {
		t.Errorf("by way of savepoints it printed\n%.2000s\nwant\n%.2000s", got.String(), want)
	}
}
