package record

// A Carried is what a channel moves between micro-workflows: a record with its
// key, time and metadata, or a watermark, or the end of the stream.
type Carried struct {
	// Record has no Layout. For a watermark only Watermark is set, and Key if each key has its own.
	Record
	Kind CarriedKind
	// Port is the port of the sending node that the record left by.
	Port string
	// Sender names the copy of the micro-workflow that sent it, where there are several.
	Sender string
}

// CarriedKind says what a Carried is. The numbers are stored.
type CarriedKind uint8

// The kinds.
const (
	CarriedRecord CarriedKind = iota
	CarriedWatermark
	// CarriedEnd says that the stream has ended for good.
	CarriedEnd
	// CarriedIdle is a watermark from a sender that has fallen silent, and need not be waited for.
	CarriedIdle
)
