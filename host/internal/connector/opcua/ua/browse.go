package ua

import (
	"context"
	"fmt"
)

// Objects is the folder in which a server keeps its data. Server and Aliases, which are in it, hold none of the
// plant's.
var Objects, Server, Aliases = NodeID{number: 85}, NodeID{number: 2253}, NodeID{number: 23470}

// MaxChildren bounds those of one node.
const MaxChildren = 1_000_000

// A Child is an object or a variable below another node.
type Child struct {
	Node                   NodeID
	Name                   string
	IsVariable, IsProperty bool
}

// Children returns the objects and variables directly below a node.
func (s *Session) Children(ctx context.Context, parent NodeID) (children []Child, err error) {
	const (
		perAnswer, forward        = 1000, 0
		hierarchical, hasProperty = 33, 46
		withSubtypes, allFields   = 1, 0x3f
		object, variable          = 1, 2
		keepContinuation          = 0
	)
	noView := writer{}.node(NodeID{}).u64(0).u32(0)
	r, err := s.call(ctx, browse, noView.u32(perAnswer).count(1).
		node(parent).u32(forward).node(Standard(hierarchical)).u8(withSubtypes).u32(object|variable).u32(allFields))
	for seen := 0; err == nil; seen++ {
		if r.count() != 1 {
			return nil, errMalformed
		}
		status, continuation := r.status(), r.bytes()
		if status.IsBad() {
			return nil, status
		}
		r.each(func() {
			reference, _ := r.node(), r.u8()
			node, elsewhere := r.expandedNode()
			name, _, class, _ := r.qualified(), r.localized(), r.u32(), r.node()
			if seen++; !elsewhere && (class == object || class == variable) {
				children = append(children, Child{
					node, string(name), class == variable, reference == Standard(hasProperty),
				})
			}
		})
		if r.err != nil || len(continuation) == 0 {
			return children, r.err
		}
		if seen > MaxChildren {
			return nil, fmt.Errorf("%s has more than %d children", parent, MaxChildren)
		}
		r, err = s.call(ctx, browseNext, writer{}.u8(keepContinuation).count(1).bytes(continuation))
	}
	return nil, err
}
