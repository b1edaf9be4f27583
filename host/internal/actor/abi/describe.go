package abi

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// maxDescription bounds the bytes of a description.
const maxDescription = 4 << 20

// decodeDescription reads a guest's reply to the set-up that held these params.
func decodeDescription(reply []byte, params map[string]any) (*Description, error) {
	if len(reply) > maxDescription {
		return nil, fmt.Errorf("it passes the limit of %d MiB", maxDescription>>20)
	}
	if len(reply) == 0 || reply[0] != kindTable {
		return nil, errors.New("it is not a table")
	}
	text, err := AppendJSON(nil, reply)
	if err != nil {
		return nil, err
	}
	d := new(Description)
	if err := json.Unmarshal(text, d); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, fmt.Errorf("its member %q cannot hold this %s", wrong.Field, wrong.Value)
		}
		return nil, err
	}

	// This text ends up on terminals.
	d.Name, d.Summary = oneLine([]byte(d.Name)), oneLine([]byte(d.Summary))
	for i, p := range d.Problems {
		d.Problems[i] = Problem{Param: oneLine([]byte(p.Param)), Message: oneLine([]byte(p.Message))}
	}
	known := make([]string, len(d.Params))
	for i, p := range d.Params {
		known[i], d.Params[i].Help = p.Name, oneLine([]byte(p.Help))
	}
	if err := checkNames("param", known); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if slices.Contains(known, name) {
			continue
		}
		hint := suggest.Hint(name, known)
		if len(known) == 0 {
			hint = "; this actor takes none"
		}
		d.Problems = append(d.Problems, Problem{Param: name, Message: "unknown param" + hint})
	}
	// Names often come from params, so with bad params the problems are the better message.
	if len(d.Problems) > 0 {
		return d, nil
	}
	return d, d.checkDeclared()
}

func (d *Description) checkDeclared() error {
	for _, port := range d.Ports {
		if port == "errors" {
			return errors.New(`it declares the port "errors", which every actor has; reject a record to send it there`)
		}
		if strings.Contains(port, ".") {
			return fmt.Errorf("the name of the port %.40q holds a dot", port)
		}
	}
	if err := checkNames("loss counter", d.Losses); err != nil {
		return err
	}
	for _, loss := range d.Losses {
		if !slices.Contains(d.Counters, loss) {
			return fmt.Errorf("the loss %.40q is not one of its counters", loss)
		}
	}
	unlisted := func(port string) bool { return !slices.Contains(d.Ports, port) }
	if len(d.OptionalPorts) > len(d.Ports) || slices.ContainsFunc(d.OptionalPorts, unlisted) {
		return errors.New("its optional ports are not all among its ports")
	}
	if d.Stateless && (len(d.Values)+len(d.Collections)+len(d.Expect) > 0 || d.EventTimers) {
		return errors.New("it says that it is stateless, but declares state or timers")
	}
	if len(d.Tables) > maxTables {
		return fmt.Errorf("it declares %d tables, and the limit is %d", len(d.Tables), maxTables)
	}
	if len(d.Fields) > MaxDeclared {
		return fmt.Errorf("it declares %d fields, and the limit is %d", len(d.Fields), MaxDeclared)
	}
	unknown := func(i uint32) bool { return i >= uint32(len(d.Fields)) }
	if len(d.Identifiers) > len(d.Fields) || slices.ContainsFunc(d.Identifiers, unknown) {
		return errors.New("its identifiers are not all indexes of its fields")
	}
	if len(d.UpgradesFrom) > MaxDeclared {
		return fmt.Errorf("it upgrades from %d versions, and the limit is %d", len(d.UpgradesFrom), MaxDeclared)
	}
	tooLong := func(key string) bool { return len(key) > record.MaxKey }
	if len(d.Expect) > MaxExpected || slices.ContainsFunc(d.Expect, tooLong) {
		return fmt.Errorf("it may expect at most %d keys, of %d bytes each", MaxExpected, record.MaxKey)
	}
	return errors.Join(
		// Two params may well name the same field.
		checkNames("field", slices.Compact(slices.Sorted(slices.Values(d.Fields)))),
		checkNames("value", d.Values),
		checkNames("collection", d.Collections),
		checkNames("port", d.Ports),
		checkNames("counter", d.Counters),
	)
}

func checkNames(kind string, names []string) error {
	if len(names) > MaxDeclared {
		return fmt.Errorf("it declares %d %ss, and the limit is %d", len(names), kind, MaxDeclared)
	}
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		switch {
		case name == "":
			return fmt.Errorf("a %s has no name", kind)
		case len(name) > MaxDeclaredLen:
			return fmt.Errorf("the name of the %s %.40q is longer than %d bytes", kind, name, MaxDeclaredLen)
		case kind != "field" && strings.ContainsFunc(name, unicode.IsControl):
			return fmt.Errorf("the name of the %s %q holds a control character", kind, name)
		case seen[name]:
			return fmt.Errorf("it declares the %s %q twice", kind, name)
		}
		seen[name] = true
	}
	return nil
}
