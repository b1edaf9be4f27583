package decode

import (
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

func TestACellKeepsItsTextAsAKey(t *testing.T) {
	for _, id := range []string{
		"7", "7.0", "7.00", "1.10", "0E12", "-0", "007", "+1.50", "1,10", "1.100", "TRUE", "NA", "NAN", "\u22125",
		"18446744073709551615",
	} {
		for _, cell := range []string{id, `"` + id + `"`} {
			d := newDecoder(t, Options{Format: record.Format{Name: "csv"}, Key: []string{"id"}})
			b := decode(t, d, messages(nil, "site;id;v\nnorth;"+cell+";1\n"))
			must.Equal(t, len(b.Records), 1)
			must.Equal(t, string(b.Records[0].Key), id)
		}
	}
}

func TestNAIsNoID(t *testing.T) {
	d := newDecoder(t, Options{Format: record.Format{Name: "csv"}, Fields: []string{"id"}})
	b := decode(t, d, messages(nil, "id,v\n1.0,1\nNA,2\n"))
	must.Equal(t, string(must.Get(AppendID(nil, []string{"id"}, b.Row(0)))(t)), "1.0")
	if id, err := AppendID(nil, []string{"id"}, b.Row(1)); err == nil {
		t.Errorf("got the id %q", id)
	}
}
