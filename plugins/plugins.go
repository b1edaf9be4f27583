// Package plugins lists the standard actors. Each is written against the Go
// SDK like any other, so it can be linked into the host or built as a module.
package plugins

import (
	"github.com/brume-edge/brume/plugins/alarm"
	"github.com/brume-edge/brume/plugins/correlate"
	"github.com/brume-edge/brume/plugins/detect"
	"github.com/brume-edge/brume/plugins/join"
	"github.com/brume-edge/brume/plugins/latest"
	"github.com/brume-edge/brume/plugins/lookup"
	"github.com/brume-edge/brume/plugins/pattern"
	"github.com/brume-edge/brume/plugins/reorder"
	selection "github.com/brume-edge/brume/plugins/select"
	"github.com/brume-edge/brume/plugins/silence"
	"github.com/brume-edge/brume/plugins/trend"
	"github.com/brume-edge/brume/plugins/window"
	"github.com/brume-edge/brume/plugins/xy"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// Standard returns the standard actors by the names that a pipeline's use option takes.
func Standard() map[string]func() actor.Actor {
	return map[string]func() actor.Actor{
		"alarm":     alarm.New,
		"correlate": correlate.New,
		"detect":    detect.New,
		"join":      join.New,
		"latest":    latest.New,
		"lookup":    lookup.New,
		"pattern":   pattern.New,
		"reorder":   reorder.New,
		"select":    selection.New,
		"silence":   silence.New,
		"trend":     trend.New,
		"window":    window.New,
		"xy":        xy.New,
	}
}
