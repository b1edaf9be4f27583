// Package script runs actors that are written in JavaScript, in an interpreter inside the sandbox.
// docs/scripts.md says what a script sees, and docs/internals/sandbox.md how.
package script

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/sandbox"
	"github.com/brume-edge/brume/host/internal/actor/script/quickjs"
	"github.com/brume-edge/brume/host/internal/base/suggest"
)

// MaxSize bounds the bytes of a script.
const MaxSize = 4 << 20

// The keyed values of every script, by their places in the description.
const (
	stateValue = iota
	timersValue
)

// A File is a script.
type File struct {
	// Name is what messages call it.
	Name string
	Text []byte
}

type actor struct {
	source      *source
	interpreter *sandbox.Module
	limits      sandbox.Limits
	params      []byte
	sources     []string
	description *abi.Description
	log         abi.Log
	// warnedOfRounding is set once the log has been told of a large whole Number.
	warnedOfRounding atomic.Bool
	// spare is the instance that Load started, until it is used.
	spare atomic.Pointer[instance]
}

// Load checks a script and starts it. Objections to the params are in the description's Problems.
func Load(box *sandbox.Sandbox, file File, limits sandbox.Limits, cfg abi.Config) (_ abi.Actor, err error) {
	a := &actor{limits: limits, sources: cfg.Sources, log: abi.NewLog(cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)))}
	if a.source, err = readSource(file); err != nil {
		return nil, err
	}
	if a.params, err = abi.EncodeParams(cfg.Params); err != nil {
		return nil, fmt.Errorf("params: %w", err)
	}
	if a.interpreter, err = quickjs.Compile(box); err != nil {
		return nil, err
	}
	first, description, err := a.start()
	if err != nil {
		return nil, err
	}
	if err := a.describe(description, slices.Sorted(maps.Keys(cfg.Params))); err != nil {
		first.Close()
		return nil, err
	}
	a.spare.Store(first)
	return a, nil
}

// describe completes what the script's exports say with what its text shows.
func (a *actor) describe(d *abi.Description, given []string) error {
	// The name is not the file's, so that renaming the file keeps the state.
	d.Name, d.Values, d.Fields = "script", []string{stateValue: "state", timersValue: "timers"}, a.source.fields()
	d.Payload, d.Metadata = true, true
	d.Ports = slices.Compact(slices.Sorted(slices.Values(append(d.Ports, a.source.ports()...))))
	for _, port := range d.Ports {
		if port == "errors" {
			return fmt.Errorf(`%s: every actor has the port "errors"; throw an Error to send a record there`,
				a.source.placeOf(port))
		}
		if port == "" || len(port) > abi.MaxDeclaredLen || strings.Contains(port, ".") || port != abi.OneLine(port) {
			return fmt.Errorf("%s: %.40q is no name for a port; use a short one with no dot",
				a.source.placeOf(port), port)
		}
	}
	if len(d.Ports) > abi.MaxDeclared {
		return fmt.Errorf("%s has %d ports, and the limit is %d", a.source.name, len(d.Ports), abi.MaxDeclared)
	}

	var known []string
	for _, param := range d.Params {
		known = append(known, param.Name)
	}
	for _, name := range given {
		if !slices.Contains(known, name) {
			d.Problems = append(d.Problems, abi.Problem{
				Param: name, Message: "unknown param" + suggest.Hint(name, known),
			})
		}
	}
	for _, read := range a.source.neededParams() {
		if !slices.Contains(known, read.text) {
			d.Problems = append(d.Problems, abi.Problem{Message: fmt.Sprintf(
				"%s:%d reads the param %s, which is not set%s", a.source.name, read.line, read.text,
				cmp.Or(suggest.DidYouMean(read.text, known), "; set it, or give it a default in the script"))})
			known = append(known, read.text)
		}
	}
	a.description = d
	return nil
}

func (a *actor) Description() *abi.Description { return a.description }

func (a *actor) NewInstance() (abi.Instance, error) {
	if problems := a.description.Problems; len(problems) > 0 {
		return nil, fmt.Errorf("the script refuses its params: %s: %s",
			cmp.Or(problems[0].Param, "params"), problems[0].Message)
	}
	if in := a.spare.Swap(nil); in != nil {
		return in, nil
	}
	in, _, err := a.start()
	if err != nil {
		return nil, err
	}
	return in, nil
}

func (a *actor) Close() {
	if in := a.spare.Swap(nil); in != nil {
		in.Close()
	}
	a.log.Flush()
}
