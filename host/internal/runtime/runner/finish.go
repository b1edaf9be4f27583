package runner

import (
	"context"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// finishWithin is how long a stop waits for an input's last exchange with its sender.
const finishWithin = time.Second

// finish returns what the input adds to the last commit.
func (in *reader) finish() stream.Delivery {
	finisher, ok := in.input.(stream.Finisher)
	if !ok {
		return stream.Delivery{}
	}
	ctx, cancel := context.WithTimeout(context.Background(), finishWithin)
	defer cancel()
	go func() {
		select {
		case <-in.runner.loopDone:
			cancel()
		case <-ctx.Done():
		}
	}()
	return finisher.Finish(ctx)
}

// finished takes in what finish returned.
func (p *pending) finished(input int, d stream.Delivery) {
	if d.ReceiptPages != nil {
		p.receipts[input], p.acks, p.mustWrite = d.ReceiptPages, append(p.acks, d.Ack), true
	}
}
