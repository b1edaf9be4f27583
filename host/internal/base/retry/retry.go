// Package retry sets the pauses between tries of something that fails.
package retry

import (
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Backoff returns pauses that double from first to most, and never gives up. Each is cut by up to half
// at random, so that gateways that lost a server together do not all come back together.
func Backoff(first, most time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(first*3/4), backoff.WithMaxInterval(most*3/4),
		backoff.WithRandomizationFactor(1.0/3),
		backoff.WithMultiplier(2), backoff.WithMaxElapsedTime(0),
	)
}
