package partition

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// planted is k equal clusters with their vertices shuffled, and few, light edges between them.
func planted(rng *rand.Rand, k, size int) (weights []float64, edges []Edge, between float64) {
	place := rng.Perm(k * size)
	for v := range place {
		cluster := v / size * size
		for _, to := range []int{(v + 1) % size, rng.IntN(size), rng.IntN(size)} {
			edges = append(edges, Edge{place[v], place[cluster+to], 10})
		}
		if v%10 == 0 {
			edges, between = append(edges, Edge{place[v], place[(v+size)%len(place)], 1}), between+1
		}
	}
	return slices.Repeat([]float64{1}, len(place)), edges, between
}

func TestPlantedClustersAreMostlyFound(t *testing.T) {
	found := 0
	for seed := range uint64(40) {
		k := 2 + int(seed%4)
		weights, edges, between := planted(rand.New(rand.NewPCG(seed, 1)), k, 50)
		groups, _ := Divide(weights, edges, k)
		cut := 0.0
		for _, e := range edges {
			if groups[e.A] != groups[e.B] {
				cut += e.Weight
			}
		}
		if cut <= between {
			found++
		}
	}
	if t.Logf("found %d of 40", found); found < 36 {
		t.Fail()
	}
}

func TestGroupsAreFilledBalancedAndRepeatable(t *testing.T) {
	for seed := range uint64(500) {
		rng := rand.New(rand.NewPCG(seed, 2))
		weights, edges, total := make([]float64, 1+rng.IntN(80)), []Edge{}, 0.0
		for v := range weights {
			weights[v] = 1 + float64(rng.IntN(2)*rng.IntN(20))
			for range min(v, rng.IntN(3)) {
				edges = append(edges, Edge{rng.IntN(v), v, 1 + float64(rng.IntN(1000))})
			}
			total += weights[v]
		}
		k := 1 + rng.IntN(min(len(weights), 8))
		groups, _ := Divide(weights, edges, k)
		loads := make([]float64, k)
		for v, group := range groups {
			loads[group] += weights[v]
		}
		if mean := total / float64(k); slices.Min(loads) == 0 ||
			slices.Max(loads) > max(Slack*mean, mean+slices.Max(weights)) {
			t.Errorf("seed %d: the loads are %v", seed, loads)
		}
		if again, _ := Divide(weights, edges, k); !slices.Equal(again, groups) {
			t.Errorf("seed %d: got %v, then %v", seed, groups, again)
		}
	}
}

func TestWorkIsLinear(t *testing.T) {
	perVertex := func(n int) int {
		var edges []Edge
		for v := 1; v < n; v++ {
			edges = append(edges, Edge{v - 1, v, 5}, Edge{max(0, v-7), v, 2}, Edge{0, v, 1})
		}
		_, work := Divide(slices.Repeat([]float64{1}, n), edges, 4)
		return work / n
	}
	if small, large := perVertex(10_000), perVertex(100_000); large > small*3/2 {
		t.Errorf("%d steps for each of 10,000 vertices, but %d for each of 100,000", small, large)
	}
}
