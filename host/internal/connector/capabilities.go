package connector

import "github.com/brume-edge/brume/host/internal/config/pipeline"

// Capabilities are what the rest of Brume needs to know of a component, so that nothing goes by its name.
// The zero value promises least: the component never ends, may lose records, and may not move to another host.
type Capabilities struct {
	// Delivery is its guarantee under default options, with the pipeline's state on disk.
	Delivery Guarantee
	// HasPosition says that it stores how far it has got with each commit. Such an input cannot be nested in another.
	HasPosition bool
	Migration   Migration
	// Roles marks the options that name something on the host, or an identity at a broker.
	// An option whose name ends in _file is a File without being listed.
	Roles map[string]Role
	// Files, if set, finds the paths that lie within options' values, such as a URL's, and lists them by option.
	Files func(options pipeline.Table) map[string][]string
	// HostOnly has the options that a pipeline from another host may not set, each with the end of the sentence
	// "a pipeline from another host may not ...".
	HostOnly map[string]string
	// Bare says that it is written with a list or text in place of a table of options.
	Bare bool

	// Finite says whether an input ends by itself. One that holds others ends only once they have too.
	Finite Condition
	// ReadsFiles says whether an input reads files to their end, so that no record is late and no silence counts.
	ReadsFiles Condition
	// StampsTime says that an input's messages bring an event time, and do not get their time of arrival.
	StampsTime bool
	// ReadsStdin says that an input reads the process's standard input, which no reload or other host can take over.
	ReadsStdin bool
	// UsesHostKey says whether an input proves who it is with a key that Brume made for its host. Its server would not
	// know another host, and a pipeline from elsewhere may not borrow the key.
	UsesHostKey Condition
	// Peek says how `brume peek` reads an input. Without one, it does so only when forced.
	Peek Peek

	// Sharing says how several tasks of one host use an output.
	Sharing Sharing
	// PositionPerIdentity says that an output's position is void once the pipeline's state gets a new identity.
	PositionPerIdentity bool
}

// HostKeyAdvice says how to let an input for which UsesHostKey holds move.
const HostKeyAdvice = "by default each host makes its own certificate, which the server would not know; " +
	"set cert_file to one that it trusts, and give each host that file"

// A Guarantee says how often a record counts when a link is cut or Brume crashes.
type Guarantee uint8

const (
	// BestEffort may lose records.
	BestEffort Guarantee = iota
	// AtLeastOnce loses none, and may repeat some.
	AtLeastOnce
	// ExactlyOnce neither loses nor repeats any.
	ExactlyOnce
	// Inherited is for a component that holds others, and has their guarantee or at least once, whichever is weaker.
	Inherited
)

func (g Guarantee) String() string {
	return [...]string{"best effort", "at least once", "exactly once", "that of its components"}[g]
}

// Migration says whether a pipeline with the component may move to another host.
type Migration uint8

const (
	// Unaudited components may not, since nobody has listed their ways to the host's files and programs.
	Unaudited Migration = iota
	// Movable components may. Their Roles list every option that leads to a file or a program.
	Movable
	// HostBound inputs may not, since they read what only their host has.
	HostBound
)

// A Role is what an option's value names.
type Role uint8

const (
	// File is the path of one file.
	File Role = iota + 1
	// Glob is a list of paths or patterns.
	Glob
	// Program is a program to run.
	Program
	// Socket is an address, which is a path if the option network beside it is unix.
	Socket
	// ClientID is a name that a broker lets only one connection have.
	ClientID
	// DeviceURL is a URL, which names a device such as a serial port unless it has a host.
	DeviceURL
)

// Option returns the name of an option that has the role, or "".
func (c Capabilities) Option(role Role) string {
	for name, has := range c.Roles {
		if has == role {
			return name
		}
	}
	return ""
}

// Sharing says how the tasks of a host, one for each Kafka partition, use one output.
type Sharing uint8

const (
	// PerTask gives each task an instance of its own.
	PerTask Sharing = iota
	// InTurn has the tasks append to one instance in turn.
	InTurn
	// Unshareable outputs listen on a port, and are refused.
	Unshareable
)

// A Condition judges a component by its options, which are not yet checked and may hold unset variables.
// A nil Condition never holds.
type Condition func(options pipeline.Table) bool

// Holds applies the condition.
func (c Condition) Holds(options pipeline.Table) bool { return c != nil && c(options) }

// Always holds for any options.
func Always(pipeline.Table) bool { return true }

// HasCount holds if the option count is above 0, or is left to a variable.
func HasCount(options pipeline.Table) bool {
	if count, ok := options["count"].(int64); ok {
		return count > 0
	}
	return options["count"] != nil
}
