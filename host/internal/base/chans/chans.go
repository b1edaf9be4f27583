// Package chans holds the few selects that goroutines all over Brume would otherwise spell out.
package chans

import (
	"context"
	"time"
)

// Nudge wakes the goroutine that receives from c, now or when it next waits. c must have a buffer of one.
func Nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Closed reports whether c is closed. Nothing may be sent on it.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Sleep waits for d, and returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
