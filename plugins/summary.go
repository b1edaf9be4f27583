package plugins

import "github.com/brume-edge/brume/sdk/go/actor"

// A Summarizer is a standard actor that can show its state to people. It stores that as compact lists with no names.
type Summarizer interface {
	actor.Actor
	// Summarize adds members for the current key's state to out. It changes nothing, and reads collections only by key.
	Summarize(ctx *actor.Context, out *actor.Emitter)
}
