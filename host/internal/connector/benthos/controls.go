package benthos

import "reflect"

// controls reach the two things that Benthos's public API does not offer for a component that the caller owns: to
// stop it while it reconnects, and to ask whether it is connected. The method that returns the component behind it
// has an internal result type, so only reflection can call it. TestBenthosStillHasTheControls holds this.
type controls struct{ component any }

func controlsOf(owned interface{ XUnwrapper() any }) controls {
	return controls{call(owned.XUnwrapper(), "Unwrap")}
}

// closeNow has a component give up what it is waiting for.
func (c controls) closeNow() { c.component.(interface{ TriggerCloseNow() }).TriggerCloseNow() }

func (c controls) connected() bool {
	return call(c.component, "ConnectionStatus").(interface{ AllActive() bool }).AllActive()
}

func call(receiver any, method string) any {
	return reflect.ValueOf(receiver).MethodByName(method).Call(nil)[0].Interface()
}
