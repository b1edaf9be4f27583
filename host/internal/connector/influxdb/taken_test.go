package influxdb

import (
	"fmt"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func TestTheStoredPositionOpens(t *testing.T) {
	taken := must.Get(parseTaken(must.Read(t, "testdata/position-v1")))(t)
	must.Equal(t, taken.take([]byte("means,key=a"), 60e9, 1), 60e9+2)
	must.Equal(t, taken.take([]byte("means,key=b"), 60e9, 2), 60e9)

	_, err := parseTaken([]byte{positionVersion + 1})
	must.Fail(t, err, "newer Brume")
}

func TestThePositionIsLongOnlyWhileTwinsAreFarApart(t *testing.T) {
	taken, seq := must.Get(parseTaken(nil))(t), uint64(0)
	take := func(time int64) (moved, stores bool) {
		taken.rewind(seq)
		seq++
		return taken.take([]byte("m"), time*1000, seq) != time*1000, taken.reachFurther()
	}
	const n = 3 * remembered
	for time := range int64(n) {
		take(time)
	}
	small := len(taken.position())
	if held := max(len(taken.slots), len(taken.latest)); small > 200 || held > remembered*3/2 {
		t.Fatalf("the position has %d bytes, and memory %d slots", small, held)
	}
	if moved, stores := take(n - remembered); !moved || !stores || len(taken.position()) < remembered {
		t.Fatalf("moved: %t, stored first: %t", moved, stores)
	}
	for time := range int64(2 * reachLasts) {
		take(n + time)
	}
	must.Equal(t, len(taken.position()), small)
}

// At each new second, every machine has its turn before the next twin comes.
func TestARestartAtAnyPointKeepsTheTwinsOfManyMachinesApart(t *testing.T) {
	const machines = 1000
	for restart := 4 * machines; restart < 7*machines; restart += 333 {
		taken, slots := must.Get(parseTaken(nil))(t), map[[2]int64]bool{}
		for n := range 8 * machines {
			if taken.rewind(uint64(n)); n == restart {
				taken = must.Get(parseTaken(taken.position()))(t)
			}
			at := taken.take(fmt.Append(nil, n%machines), int64(n/(4*machines))*1e9, uint64(n+1))
			taken.reachFurther()
			slots[[2]int64{int64(n % machines), at}] = true
		}
		must.Equal(t, len(slots), 8*machines)
	}
}
