package replica

// A Kind says what a Message is for.
type Kind uint8

const (
	// Report tells a peer the sender's Status. It serves as heartbeat, acknowledgement and promise.
	Report Kind = iota + 1
	// Cascade carries a new entry, to be passed on.
	Cascade
	// Fetch asks for what follows After.
	Fetch
	// Repair answers a Fetch with entries.
	Repair
	// Offer answers a Fetch that only a snapshot can satisfy.
	Offer
)

// A Message goes from one member to another. It may be lost, repeated or overtaken.
type Message struct {
	Kind Kind
	// From and To are not encoded: the transport vouches for them.
	From, To string
	// Promise is the newest term that the sender knows of.
	Promise Promise

	Status  Status   // Report
	After   Position // Fetch, Offer
	Entries []Entry  // Cascade, Repair
	// Reached lists the members that a Cascade is known to have been sent to.
	Reached []string
}

// A Role is what a member does in a term.
type Role uint8

const (
	// Follower keeps a copy.
	Follower Role = iota
	// Candidate has been given the term, and gathers promises and the newest copy.
	Candidate
	// Owner makes commits.
	Owner
)

// Status is what a member says of itself.
type Status struct {
	Role Role
	// It has the entries after Oldest up to Head in memory, and its copy on disk is at Stored.
	Oldest, Stored, Head Position
	// Whole is the flag of its stored State.
	Whole bool
	// Promised says that its promise is stored, and that any lease that it gave in an earlier term is over.
	Promised bool
	// Orphaned says that it has lost its owner, and Eligible that it would take over.
	Orphaned, Eligible bool
	// Stalled and Resigned are set by the term's owner: it lacks the peers to commit, or it has given up the term.
	Stalled, Resigned bool

	// Beat is the owner's count of ticks. A follower sends back the last that it heard.
	Beat uint64
	// Boot is the sender's, and YourBoot the last that it heard from the receiver.
	Boot, YourBoot uint64
}
