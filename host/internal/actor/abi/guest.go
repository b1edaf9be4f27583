package abi

// A Guest is one instance of an actor seen as bytes in and bytes out: a module
// in the sandbox, or a linked actor. A reply is valid until the next call.
type Guest interface {
	// Configure passes the set-up message and returns the description.
	Configure(message []byte) (reply []byte, err error)
	// Process passes a batch and returns the effects. When it fails, it copies the
	// guest's cursor back into message if it can.
	Process(message []byte) (reply []byte, err error)
	Close()
}

// CursorOffset is where in a batch the guest notes, as a u32, the record that it is working on.
const CursorOffset = 24

// Imports is what the host offers a guest: the functions of the import module
// "brume". It copies what it keeps, and what it returns is valid until its next
// use. An error ends the call, and is in the chain of the error that the Guest returns.
type Imports interface {
	Collections
	// Parse reads text as the ABI's parse does, and returns an encoded value.
	Parse(as uint32, text []byte) (value []byte, ok bool)
	// ZoneOffset returns a time zone's seconds east of UTC at a time.
	ZoneOffset(zone []byte, at int64) (seconds int32, ok bool)
	// Log writes a line to the log, at a bounded rate and length.
	Log(level uint32, message []byte)
}

// NewGuest starts a fresh instance of an actor.
type NewGuest func(Imports) (Guest, error)
