package json

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func TestAShapeMatchesOnlyWhatMembersReadsAlike(t *testing.T) {
	members := func(doc []byte) (names []string, values [][]byte, err error) {
		err = Members(doc, func(name, raw []byte) error {
			names, values = append(names, string(name)), append(values, raw)
			return nil
		})
		return names, values, err
	}
	const alphabet = `019.-e",:{}[] \ax`
	random, matched := rand.New(rand.NewPCG(1, 2)), 0
	for _, sample := range []string{`{}`, `{"a":1}`, `{"a":10,"b":"x","c":0}`, `{ "a" : [1,{"b":2}] , "c":null }`} {
		var shape Shape
		names, _, _ := members([]byte(sample))
		must.Equal(t, shape.Learn([]byte(sample)), len(names))
		places := []int{0, 1, 2}[:len(names)]
		for try := range 5000 {
			doc, got := []byte(sample), make([][]byte, len(names))
			for range try % 3 {
				at := random.IntN(len(doc))
				doc = slices.Replace(doc, at, at+random.IntN(2), alphabet[random.IntN(len(alphabet))])
			}
			if !shape.Match(doc, got, places) {
				must.Equal(t, string(doc) == sample, false)
				continue
			}
			found, want, err := members(doc)
			if matched++; err != nil || !slices.Equal(found, names) || !slices.EqualFunc(got, want, slices.Equal) {
				t.Fatalf("%s matches %s as %q: %v", doc, sample, got, err)
			}
		}
	}
	if matched < 7000 {
		t.Errorf("only %d matched", matched)
	}
	for _, other := range []string{"", "7", `{"a":}`, `{"a":1}x`} {
		var shape Shape
		must.Equal(t, shape.Learn([]byte(other)), 0)
		must.Equal(t, shape.Match([]byte(other), nil, nil), false)
	}
}
