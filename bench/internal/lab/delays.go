package lab

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
)

// RoundTrips has the shape of a site's file of delays.
type RoundTrips struct {
	Data map[string]map[string]float64 `json:"data"`
}

// DelaysFlag declares the file for Lab.RoundTrips.
func DelaysFlag(flags *flag.FlagSet) *string {
	return flags.String("delays", "",
		"round trips in milliseconds, as data[from][to] in this JSON `file` (default: 33 synthetic regions)")
}

// RoundTrips reads a file of delays, or makes a synthetic one if there is none.
func (l *Lab) RoundTrips(file string) (RoundTrips, error) {
	trips := RoundTrips{Data: map[string]map[string]float64{}}
	if file == "" {
		trips.synthesize(rand.New(rand.NewPCG(l.Seed, 1)))
	} else if text, err := os.ReadFile(file); err != nil {
		return trips, err
	} else if err := json.Unmarshal(text, &trips); err != nil || len(trips.Data) == 0 {
		return trips, fmt.Errorf("%s is not JSON with data[from][to]", file)
	}
	return trips, nil
}

// synthesize scatters regions on a plane, with links that are up to a third longer than a straight line.
func (t RoundTrips) synthesize(random *rand.Rand) {
	var places [33][2]float64
	for i := range places {
		places[i] = [2]float64{300 * random.Float64(), 150 * random.Float64()}
	}
	for i, a := range places {
		row := map[string]float64{}
		for j, b := range places {
			row[fmt.Sprint("region-", j)] = math.Hypot(a[0]-b[0], a[1]-b[1]) * (1 + random.Float64()/3)
		}
		t.Data[fmt.Sprint("region-", i)] = row
	}
}
