package kafkastate

import (
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/changelog"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

func golden(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	must.OK(t, err)
	return data
}

var (
	goldenReport = report{Peer{"id", "edge-1", "http://edge-1:8080"}, 7, []int{1}, nil, []warmth{warm, cold}}
	goldenPlan   = plan{
		[]Peer{{ID: "a", Name: "A"}, {ID: "b", Name: "B"}}, []taskPlan{{0, 1, []int{1}}, {nobody, nobody, nil}},
	}
	goldenDeal = layout{
		Partitions: map[string]int{"readings": 12}, Homes: map[string]int{"edges": 12, "lines": 0},
		Links: []string{"readings.lines"},
	}
)

func TestVersion1Opens(t *testing.T) {
	r, err := decodeMessage[report](golden(t, "report-v1"), 2)
	must.OK(t, err)
	must.Equal(t, r, goldenReport)
	p, err := decodeMessage[plan](golden(t, "plan-v1"), 2)
	must.OK(t, err)
	must.Equal(t, p, goldenPlan)

	s := store.NewMemory()
	must.OK(t, s.Commit([]store.Change{{Key: []byte("k"), Value: golden(t, "deal-v1")}}))
	d, err := loadLayout(s)
	must.OK(t, err)
	must.Equal(t, d, goldenDeal)
}

func TestACacheIsTrustedOnlyWhileTheChangelogCanBringItUpToDate(t *testing.T) {
	const century = 100 * 365 * 24 * time.Hour
	for _, c := range []struct {
		info changelog.Info
		next int64
	}{
		{changelog.Info{ID: [16]byte{1}, Removals: century}, 42},
		{changelog.Info{ID: [16]byte{2}, Removals: century}, changelog.Start},
		{changelog.Info{ID: [16]byte{1}, Removals: time.Hour}, changelog.Start},
	} {
		dir := t.TempDir()
		local, err := store.Open(dir)
		must.OK(t, err)
		must.OK(t, local.Commit([]store.Change{
			{Key: []byte("l"), Value: golden(t, "bookmark-v1")}, {Key: []byte("s"), Value: []byte("state")},
		}))
		must.OK(t, local.Close())

		opened, err := openCache(dir, &changelog.Client{Changelog: c.info}, 0, slog.New(slog.DiscardHandler))
		must.OK(t, err)
		state, err := opened.Get([]byte("s"))
		must.OK(t, err)
		must.Equal(t, opened.next, c.next)
		must.Equal(t, state != nil, c.next != changelog.Start)
		opened.close()
	}
}

func FuzzMessages(f *testing.F) {
	f.Add(golden(f, "report-v1"))
	f.Add(golden(f, "plan-v1"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := decodeMessage[report](data, 2); err == nil && !assign([]report{r, goldenReport}, 2, 1).fits(2) {
			t.Fatal("the plan does not fit")
		}
		if p, err := decodeMessage[plan](data, 2); err == nil &&
			len(p.tasksOf("a", owning))+len(p.tasksOf("a", following)) > 2 {
			t.Fatal("a host has more roles than there are tasks")
		}
	})
}
