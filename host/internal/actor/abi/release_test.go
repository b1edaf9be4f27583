package abi

import (
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func TestGoldenSetUpOfAReleasedModule(t *testing.T) {
	guest := &fakeGuest{description: golden(t, "description.hex")}
	config := Config{Params: map[string]any{"fields": []string{"temp"}}, Sources: []string{"in"}}
	d := must.Get(Load(guest.start, config))(t).Description()
	must.Equal(t, guest.setup, golden(t, "setup.hex"))
	must.Equal(t, d.Name, "changes")
	must.Equal(t, [][]string{d.Fields, d.Values}, [][]string{{"temp"}, {"temp"}})
	must.Equal(t, d.Params, []Param{{Name: "fields", Type: "list", Help: "The fields to watch", Required: true}})
	must.Equal(t, len(d.Problems), 0)
}
