package stream

import (
	"reflect"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
)

func TestOriginsOutliveTheEnvelopeAndEachOther(t *testing.T) {
	sources := []*record.Source{
		nil, {Name: "plant/a"}, {Name: "a.csv", Unit: "line"},
		{Name: strings.Repeat("long/", originBlock), Unit: "offset"},
	}
	var (
		origins Origins
		meta    record.Meta
		got     []record.Origin
		want    []string
	)
	for i := range 4 * sourceBlock {
		sent := record.Carried{Port: "late", Record: record.Record{
			Origin: record.Origin{Source: sources[i%len(sources)], At: int64(i)},
			Meta:   record.Meta{{Name: "unit", Value: []byte("K")}}, Watermark: int64(-i),
		}}
		meta = Enclose(&sent, meta).Meta
		c, err := (&Outgoing{Meta: meta}).Carried(&origins)
		got, want = append(got, c.Origin), append(want, sent.Origin.String())
		if c.Origin = sent.Origin; err != nil || !reflect.DeepEqual(c, sent) {
			t.Fatalf("%+v came back as %+v, %v", sent, c, err)
		}
	}
	for i := range got {
		if got[i].String() != want[i] {
			t.Fatalf("origin %d is %.40q, want %.40q", i, got[i], want[i])
		}
	}
}
