package replica

import (
	"cmp"
	"slices"
)

// A Position names a commit, and with it all that came before: a term has one
// owner, who numbers each commit once. The zero Position is that of a blank copy.
type Position struct{ Term, Index uint64 }

// Compare orders positions by term, then by index. Every position after
// that of an acknowledged commit has that commit in its history.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Term, q.Term), cmp.Compare(p.Index, q.Index))
}

// Before reports whether p is older than q.
func (p Position) Before(q Position) bool { return p.Compare(q) < 0 }

// An Entry is one commit.
type Entry struct {
	Prev Position
	Term uint64
	// Quorums, if there are any, replace those of the copy.
	Quorums []Quorum
	Data    []byte
}

// Position returns where a copy is once it has the entry.
func (e Entry) Position() Position { return Position{e.Term, e.Prev.Index + 1} }

// size is about how many bytes the entry takes in memory.
func (e Entry) size() int { return len(e.Data) + 96 }

// A Promise is to acknowledge nothing to the owners of earlier terms.
type Promise struct {
	Term  uint64
	Owner string
}

// State is what a member stores with its copy, in the same transaction. The zero State is that of an empty disk.
type State struct {
	Promise  Promise
	Position Position
	// Quorums is the rule that commits are acknowledged by. There are two while it changes, and both apply.
	Quorums []Quorum
	// Whole says that the member has all that it ever acknowledged. Until then it is part of no quorum.
	Whole bool
}

// A Quorum says who must hold a commit: the owner and Acks more of the Members.
type Quorum struct {
	Members []string // sorted
	Acks    int
}

func newQuorum(members []string, acks int) Quorum {
	return Quorum{slices.Sorted(slices.Values(members)), max(min(acks, len(members)-1), 0)}
}

func (q Quorum) equal(other Quorum) bool {
	return q.Acks == other.Acks && slices.Equal(q.Members, other.Members)
}

// holders is how many members, the owner among them, must support a term for it to go on. With no acks an owner still
// needs half of them, or it could not tell that it was deposed.
func (q Quorum) holders() int {
	if q.Acks == 0 {
		return (len(q.Members) + 1) / 2
	}
	return q.Acks + 1
}

// promisedBy reports whether so many members have promised that every set of holders has one of them.
func (q Quorum) promisedBy(promised func(member string) bool) bool {
	others := 0
	for _, member := range q.Members {
		if !promised(member) {
			others++
		}
	}
	return others < q.holders()
}
