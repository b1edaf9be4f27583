package ua

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A NodeID names a node. It can be compared.
type NodeID struct {
	// URI, if set, names the namespace. A server takes only its Index, so the caller looks that up.
	URI   string
	Index uint16

	// kind is 0 for a number, or the encoding of a name: a string, a GUID or opaque bytes.
	kind   byte
	number uint32
	name   string
}

// The encodings of a NodeId, from Part 6, 5.2.2.9.
const (
	twoByteNode = iota
	fourByteNode
	numericNode
	stringNode
	guidNode
	opaqueNode

	hasServerIndex, hasNamespaceURI = 0x40, 0x80
)

// Standard returns a node that the specification defines.
func Standard(number uint32) NodeID { return NodeID{number: number} }

// ParseNodeID reads the notation of Part 6, such as ns=2;s=Oven.Temp or nsu=urn:plant;i=7.
func ParseNodeID(text string) (id NodeID, err error) {
	namespace, rest, _ := strings.Cut(text, ";")
	if uri, ok := strings.CutPrefix(namespace, "nsu="); ok {
		if id.URI, err = url.PathUnescape(uri); err != nil || uri == "" {
			return id, errors.New("nsu= must be followed by a namespace's URI, with %25 for % and %3B for ;")
		}
	} else if index, ok := strings.CutPrefix(namespace, "ns="); ok {
		n, err := strconv.ParseUint(index, 10, 16)
		if err != nil {
			return id, errors.New("ns= must be followed by a number up to 65535 and a semicolon; for a URI, write nsu=")
		}
		id.Index = uint16(n)
	} else {
		rest = text
	}
	switch kind, value, _ := strings.Cut(rest, "="); {
	case kind == "s" && value != "":
		id.kind, id.name = stringNode, value
	case kind == "i":
		n, err := strconv.ParseUint(value, 10, 32)
		if err != nil {
			return id, errors.New("i= must be followed by a number; for a name, write s=")
		}
		id.number = uint32(n)
	case kind == "g":
		guid, err := hex.DecodeString(strings.ReplaceAll(value, "-", ""))
		if err != nil || len(guid) != 16 {
			return id, errors.New("g= must be followed by a GUID")
		}
		id.kind, id.name = guidNode, string(swapGUID(guid))
	case kind == "b":
		name, err := base64.StdEncoding.DecodeString(value)
		if err != nil || value == "" {
			return id, errors.New("b= must be followed by Base64")
		}
		id.kind, id.name = opaqueNode, string(name)
	default:
		return id, errors.New(`write it like "ns=2;s=Oven.Temp", "ns=2;i=7" or "nsu=urn:plant;s=Oven.Temp"`)
	}
	return id, nil
}

func (id NodeID) String() string {
	var namespace string
	if id.URI != "" {
		namespace = "nsu=" + strings.ReplaceAll(strings.ReplaceAll(id.URI, "%", "%25"), ";", "%3B") + ";"
	} else if id.Index != 0 {
		namespace = fmt.Sprintf("ns=%d;", id.Index)
	}
	switch id.kind {
	case stringNode:
		return namespace + "s=" + id.name
	case guidNode:
		return namespace + "g=" + formatGUID([]byte(id.name))
	case opaqueNode:
		return namespace + "b=" + base64.StdEncoding.EncodeToString([]byte(id.name))
	}
	return fmt.Sprintf("%si=%d", namespace, id.number)
}

// swapGUID converts between the order of a GUID's bytes in text and on the wire.
func swapGUID(guid []byte) []byte {
	guid = slices.Clone(guid)
	slices.Reverse(guid[:4])
	slices.Reverse(guid[4:6])
	slices.Reverse(guid[6:8])
	return guid
}

func formatGUID(wire []byte) string {
	g := swapGUID(wire)
	return fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:])
}

func (w writer) node(id NodeID) writer {
	switch {
	case id.kind == guidNode:
		return append(w.u8(guidNode).u16(id.Index), id.name...)
	case id.kind != 0:
		return w.u8(id.kind).u16(id.Index).text(id.name)
	case id.Index == 0 && id.number <= 0xff:
		return w.u8(twoByteNode).u8(byte(id.number))
	case id.Index <= 0xff && id.number <= 0xffff:
		return w.u8(fourByteNode).u8(byte(id.Index)).u16(uint16(id.number))
	}
	return w.u8(numericNode).u16(id.Index).u32(id.number)
}

func (r *reader) node() NodeID {
	id, _ := r.expandedNode()
	return id
}

// expandedNode reads a NodeId or an ExpandedNodeId, which may be on another server.
func (r *reader) expandedNode() (id NodeID, elsewhere bool) {
	mask := r.u8()
	switch kind := mask &^ (hasServerIndex | hasNamespaceURI); kind {
	case twoByteNode:
		id.number = uint32(r.u8())
	case fourByteNode:
		id.Index, id.number = uint16(r.u8()), uint32(r.u16())
	case numericNode:
		id.Index, id.number = r.u16(), r.u32()
	case stringNode, opaqueNode:
		id.kind, id.Index, id.name = kind, r.u16(), r.text()
	case guidNode:
		id.kind, id.Index, id.name = kind, r.u16(), string(r.take(16))
	default:
		r.fail()
	}
	if mask&hasNamespaceURI != 0 {
		id.URI = r.text()
	}
	return id, mask&hasServerIndex != 0 && r.u32() != 0
}
