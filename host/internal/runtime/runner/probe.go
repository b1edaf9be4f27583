package runner

import (
	"context"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A probe finds out that an idle output has lost its receiver, which otherwise only the next record would.
// The zero value does nothing.
type probe struct {
	output stream.Prober
	ticker *time.Ticker
	// ticks is nil if there is nothing to probe.
	ticks <-chan time.Time
	// due is set after an Open, which need not have contacted the receiver, and after an interval with no write.
	due, wrote bool
}

// newProbe probes only where someone can look at the result. The caller must call stop.
func (d *drain) newProbe() probe {
	output, ok := d.output.(stream.Prober)
	if !ok || !d.runner.cfg.Measure {
		return probe{}
	}
	ticker := time.NewTicker(output.ProbeInterval())
	return probe{output: output, ticker: ticker, ticks: ticker.C, due: true}
}

func (p *probe) stop() {
	if p.ticker != nil {
		p.ticker.Stop()
	}
}

func (p *probe) noteWrite() { p.due, p.wrote = false, true }
func (p *probe) noteTick()  { p.due, p.wrote = !p.wrote, false }

func (p *probe) runIfDue(ctx context.Context) error {
	if !p.due {
		return nil
	}
	p.due = false
	return p.output.Probe(ctx)
}
