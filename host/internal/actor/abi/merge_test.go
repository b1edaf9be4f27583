package abi

import (
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// One merger takes all the cases in turn, since it remembers names.
func TestMerge(t *testing.T) {
	var m merger
	for _, c := range [][3]string{
		{`{"a":1.50}`, `{"b":2}`, `{"a":1.50,"b":2}`},
		{` { "a" : 1 } `, `{"b":2,"c":3}`, `{"a" : 1,"b":2,"c":3}`},
		{`{"c":null,"a":1,"\u0062":0,"c":4}`, `{"b":2,"c":3}`, `{"a":1,"b":2,"c":3}`},
		{`{"c":1}`, `{"b":2}`, `{"c":1,"b":2}`},
		{`{"a":{"b":1}}`, `{"a.b":2}`, `{"a":{"b":1},"a.b":2}`},
		{`{ }`, `{"b":2}`, `{"b":2}`},
		{`{"a":1}`, `{}`, `{"a":1}`},
		{`21.5`, `{"b":2}`, `{"value":21.5,"b":2}`},
		{`[1]`, `{"value":2}`, `{"value":2}`},
		{`{"a":`, `{"b":2}`, ``},
		{`ON`, `{}`, ``},
		{``, `{"b":2}`, ``},
	} {
		got, err := m.merge(&record.Record{Payload: []byte(c[0])}, []byte(c[1]))
		if string(got) != c[2] || (err != nil) != (c[2] == "") {
			t.Errorf("%s with %s gives %s, %v", c[0], c[1], got, err)
		}
	}
}
