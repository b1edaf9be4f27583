package decode

import (
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

func TestTimeOnlyGivesTheTimesOfAFullDecode(t *testing.T) {
	var messages []record.Message
	for _, doc := range []string{
		`{"ts":1,"v":2}`, `{"v":2,"ts":3}`, `{"ts": "2024-01-31T08:00:00Z" ,"v":1}`, `{"ts" :4}`, `{"ts":5} `,
		`{"ts":1,"ts":6}`, `{"ts":1,"ts" :7}`, `{"ts":1,"\u0074s":8}`, `{"in":{"ts":1,"v":1},"ts":9}`,
		`{"watts":1,"ts":10}`, `{"ts":11,"name":"ts"}`, `[{"ts":12,"v":1},{"v":1}]`,
		`{"ts":"soon"}`, `{"ts":`, `{"v":1}`,
	} {
		messages = append(messages, record.Message{Payload: []byte(doc)})
	}
	times := func(timeOnly bool) (all []int64) {
		var batch record.Batch
		decoder := must.Get(New(Options{Time: "ts", TimeOnly: timeOnly}))(t)
		must.OK(t, decoder.Decode(t.Context(), messages, 0, &batch))
		must.Equal(t, len(batch.Rejects), 4)
		for _, rec := range batch.Records {
			all = append(all, rec.Time)
		}
		return all
	}
	must.Equal(t, times(true), times(false))
}
