package soak

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

// resources are what may leak, with how much each may grow. In a whole run, 30 rounds and 180,000 readings lie
// between the quarters that are compared, so one goroutine, file, instance or module in each round is too much.
var resources = [...]struct {
	name   string
	unit   lab.Unit
	growth float64
}{
	{"Resident memory that no file backs", lab.InMiB, 8},
	{"Live heap", "%.2f MiB", 1},
	{"Goroutines", lab.Whole, 2},
	{"File handles", lab.Whole, 2},
	{"State on disk", lab.InMiB, 4},
}

// usage has an amount of each of the resources.
type usage [len(resources)]float64

func (h usage) String() string {
	return fmt.Sprintf("%.1f MiB resident, %.2f MiB live, %.0f goroutines, %.0f files, %.1f MiB on disk",
		h[0], h[1], h[2], h[3], h[4])
}

// leastUsage samples until a time, at least twice, and returns the least of each resource.
func (s *trial) leastUsage(until time.Time) (least usage, err error) {
	const every, fewest = time.Second, 2
	for n := 0; n < fewest || time.Now().Before(until); n++ {
		now, err := s.usage()
		if err != nil {
			return least, err
		}
		for i := range least {
			if n == 0 || now[i] < least[i] {
				least[i] = now[i]
			}
		}
		if err := s.Sleep(every); err != nil {
			return least, err
		}
	}
	return least, nil
}

func (s *trial) usage() (usage, error) {
	request, err := http.NewRequestWithContext(s.Ctx, http.MethodGet, s.url+"/metrics", nil)
	if err != nil {
		return usage{}, err
	}
	response, err := (&http.Client{Timeout: rig.Patience}).Do(request)
	if err != nil {
		return usage{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return usage{}, err
	}
	var goroutines, live float64
	for name, value := range map[string]*float64{"goroutines": &goroutines, "live_heap_bytes": &live} {
		_, rest, _ := strings.Cut(string(text), "\nbrume_process_"+name+" ")
		if _, err := fmt.Sscan(rest, value); err != nil {
			return usage{}, fmt.Errorf("the metric of %s: %w", name, err)
		}
	}
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.brume.Cmd.Process.Pid))
	resident := lab.ReadProc(s.brume, "status").Number("RssAnon") << 10
	disk, _ := lab.DiskUse(s.State("soak"))
	return usage{lab.MiB(resident), live / (1 << 20), goroutines, float64(len(files)), lab.MiB(disk)}, err
}

// checkGrowth compares the least usage in the last quarter of the rounds with that in the second. Garbage only
// makes peaks, while a leak raises the floor. The first quarter is left out, since caches and buffers fill in it.
func checkGrowth(r *lab.Report, rounds []usage) {
	rows := [][]string{{"", "First quarter", "Second", "Third", "Last"}}
	for i, resource := range resources {
		row, quarters := []string{resource.name}, [4]float64{}
		for q := range quarters {
			quarters[q] = slices.MinFunc(rounds[q*len(rounds)/4:(q+1)*len(rounds)/4], func(a, b usage) int {
				return cmp.Compare(a[i], b[i])
			})[i]
			row = append(row, resource.unit.Format(quarters[q]))
		}
		rows = append(rows, row)
		r.AtMost(resource.name+": growth", quarters[3]-quarters[1], resource.growth, resource.unit)
	}
	r.Table(rows)
}
