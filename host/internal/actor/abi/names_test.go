package abi

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func TestCachedNamesRenderLikeFreshOnes(t *testing.T) {
	names := []string{"", "a", "ab", "abc", `a"`, "é", strings.Repeat("n", maxCachedName+1)}
	random := rand.New(rand.NewPCG(1, 2))
	var table func(value []byte, depth int) ([]byte, string)
	table = func(value []byte, depth int) ([]byte, string) {
		var members []string
		value = append(value, kindTable)
		for range []int{0, 1, 2, 3, 4, maxCachedNames + 2}[random.IntN(6-depth)] {
			name, member := names[random.IntN(len(names))], "null"
			switch value = appendText(value, name); {
			case random.IntN(8) == 0:
				value = append(value, kindMissing)
				continue
			case depth < 2 && random.IntN(8) == 0:
				value, member = table(value, depth+1)
			default:
				value = append(value, kindNull)
			}
			members = append(members, string(must.Get(json.Marshal(name))(t))+":"+member)
		}
		return append(value, kindEnd), "{" + strings.Join(members, ",") + "}"
	}
	var r reader
	for range 1000 {
		value, want := table(nil, 0)
		r = reader{data: value, cache: r.cache}
		must.Equal(t, string(r.appendJSON(nil, 0, MaxReply)), want)
		must.OK(t, r.end())
	}
	must.Equal(t, len(r.cache.names) <= maxCachedNames, true)
}
