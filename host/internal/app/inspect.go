package app

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/base/suggest"
)

// An Inspection is what can be learnt about an actor outside a pipeline.
type Inspection struct {
	// Module is empty for an actor that is linked in, which has no size or digest either.
	Module string `json:"module,omitempty"`
	Size   int    `json:"size,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	ABI    int    `json:"abi"`
	*abi.Description
}

// Inspect starts the actor that `use` would find by a name, or else the module or script at that path.
func (a *App) Inspect(name string, cfg abi.Config) (*Inspection, error) {
	found := &Inspection{Module: a.Plugins()[name], ABI: abi.Version}
	var newGuest abi.NewGuest
	switch newActor := a.Actors[name]; {
	case found.Module != "":
	case newActor != nil:
		newGuest = linked.Guest(newActor)
	case strings.ContainsAny(name, "./"):
		found.Module = name
	default:
		return nil, fmt.Errorf("%q is no standard actor, no plugin, and no path such as ./%[1]s.wasm%s",
			name, suggest.Hint(name, a.ActorNames()))
	}
	if ext := filepath.Ext(found.Module); ext == ".js" || ext == ".mjs" {
		return found, a.inspectScript(found, cfg)
	}
	if newGuest == nil {
		wasm, err := readModule(found.Module, false)
		if err != nil {
			return nil, err
		}
		found.Size, found.SHA256 = len(wasm), digestOf(wasm)
		if newGuest, err = a.Compile(found.Module, wasm, 0, 0); err != nil {
			return nil, err
		}
	}
	actor, err := abi.Load(newGuest, cfg)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	defer actor.Close()
	found.Description = actor.Description()
	return found, nil
}
