package benthos

import (
	"errors"
	"reflect"
	"strings"
)

// Benthos's owned inputs and outputs can neither be stopped while they reconnect
// nor asked whether they are connected. What they wrap can, but its type is
// internal to Benthos, so only reflection can call the method that returns it.
// The tests of cancellation and Status fail if a new version changes that.
type controls struct{ wrapped any }

func controlsOf(owned interface{ XUnwrapper() any }) controls {
	return controls{reflect.ValueOf(owned.XUnwrapper()).MethodByName("Unwrap").Call(nil)[0].Interface()}
}

// stopConsuming has an input take no more messages.
func (c controls) stopConsuming() {
	c.wrapped.(interface{ TriggerStopConsuming() }).TriggerStopConsuming()
}

// closeNow has a component give up what it is waiting for.
func (c controls) closeNow() { c.wrapped.(interface{ TriggerCloseNow() }).TriggerCloseNow() }

func (c controls) connected() bool {
	status := reflect.ValueOf(c.wrapped).MethodByName("ConnectionStatus").Call(nil)[0].Interface()
	return status.(interface{ AllActive() bool }).AllActive()
}

// cause drops the start of a Benthos error, which names a place in a configuration that the user never wrote.
func cause(err error) error {
	for strings.HasPrefix(err.Error(), "failed to init ") && errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
