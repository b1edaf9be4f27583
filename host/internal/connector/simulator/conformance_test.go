package simulator

import (
	"fmt"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// To send is to raise the count, and a reading is known by its time.
func TestSimulatorInputConforms(t *testing.T) {
	connectortest.TestInput(t, Input(), func(s *connectortest.Source) {
		s.NoLink, s.NoRefusal = "it makes its readings itself", "it makes its readings itself"
		start, count := time.Date(2024, 1, 31, 0, 0, 0, 0, time.UTC), 0
		s.Send = func(payloads []string) error {
			count += len(payloads)
			s.Options = fmt.Sprintf("{count: %d, speed: 0, interval: 1s, start: %q}", count, start.Format(time.RFC3339))
			return nil
		}
		s.Number = func(m record.Message) int { return int(time.Unix(0, m.Time).Sub(start) / time.Second) }
	})
}
