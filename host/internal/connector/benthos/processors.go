package benthos

import (
	"context"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
)

// processors are a chain of Benthos processors as a step.
type processors struct {
	*node
	chain   []*service.OwnedProcessor
	timeout time.Duration
}

func (n *node) newProcessors(configs []any, timeout time.Duration) (step, error) {
	p := &processors{node: n, timeout: timeout}
	for _, config := range configs {
		made, err := build(n, service.NewProcessorField, (*service.ParsedConfig).FieldProcessor, config)
		if err != nil {
			p.close()
			return nil, err
		}
		p.chain = append(p.chain, made)
	}
	return p, nil
}

// decode leaves the payload alone, since many processors read its bytes.
func (p *processors) decode([]byte) map[string]any { return nil }

// apply fails if any result is left with an error, so that a record is either passed on or a dead letter.
func (p *processors) apply(dst service.MessageBatch, msg *service.Message) (service.MessageBatch, error) {
	ctx, cancel := context.WithTimeout(context.Background(), p.timeout)
	defer cancel()
	batches, err := service.ExecuteProcessors(ctx, p.chain, service.MessageBatch{msg})
	if err != nil {
		return dst, err
	}
	for _, batch := range batches {
		for _, result := range batch {
			if err := result.GetError(); err != nil {
				return dst, err
			}
			dst = append(dst, result)
		}
	}
	return dst, nil
}

func (p *processors) close() {
	ctx, cancel := context.WithTimeout(context.Background(), p.timeout)
	defer cancel()
	for _, each := range p.chain {
		if err := each.Close(ctx); err != nil {
			p.env.Log.Warn("a processor did not close", "error", p.env.Redacted(err))
		}
	}
}
