package fleet

import (
	"bytes"
	"testing"

	"github.com/brume-edge/brume/host/internal/cluster/fleet/release"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/internal/must"
)

func TestTheFirstRecordOpens(t *testing.T) {
	text := must.Read(t, "testdata/record-v1.json")
	r := must.Get(parseRecord(text))(t)
	keys := must.Get(release.ReadKeys("release/testdata/v1.pub"))(t)
	must.Equal(t, len(r.forgetUntrusted(keys)), 0)
	must.Equal(t, r.previous().Manifest, must.Read(t, "release/testdata/v1-ed25519.json"))
	must.Equal(t, r.current().Manifest, must.Read(t, "release/testdata/v1-p256.json"))
	must.Equal(t, r.attempted(failed), r.newest("stable"))
	before := map[string]manifest.Identity{"in": {ID: "0123", Name: "in"}}
	must.Equal(t, r.back(0).Before, before)
	must.Equal(t, r.trial(), &trial{map[string]float64{"in": 0.75}, []string{"out"}, true, 7})
	must.Equal(t, r.Return, &retreat{false, "a.savepoint", before, 9, 12, map[string]string{"in": "count"}})
	must.Equal(t, []any{r.File, r.Starts, r.Attempt.Reason}, []any{"press.toml", 1, "it has stopped"})

	_, err := parseRecord(bytes.Replace(text, []byte(`"version": 1`), []byte(`"version": 2`), 1))
	must.Fail(t, err, "use a newer Brume")
	for _, damaged := range []string{"", string(text[:len(text)/2]), `{"version": 1, "held": [{}]}`} {
		_, err := parseRecord([]byte(damaged))
		must.Equal(t, err, errDamagedRecord)
	}
}

func TestTheLastGoodReleaseOutlastsAnyNumberOfTrials(t *testing.T) {
	var r record
	first := new(release.Release)
	r.push(held{Release: first})
	for range 3 * maxHeld {
		r.push(held{Release: new(release.Release), Trial: new(trial)})
	}
	if len(r.Held) != maxHeld || r.Held[0].Release != first {
		t.Errorf("it holds %d, from %p and not %p", len(r.Held), r.Held[0].Release, first)
	}
}
