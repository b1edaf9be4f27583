package json

import (
	"bytes"
	"hash/crc32"
	"sync"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// minPredicted is the length of a document from which predicting its members pays.
const minPredicted = 128

// A checker has an extractor of no fields for each of a few shapes of object.
type checker [16]*extractor

var checkers = sync.Pool{New: func() any { return new(checker) }}

// Check returns an error unless doc is JSON, nested at most maxDepth deep.
func Check(doc []byte, maxDepth int) error {
	if len(doc) < minPredicted || doc[0] != '{' {
		s := scanner{maxDepth: maxDepth}
		return s.finish(doc, s.value(doc, skipSpace(doc, 0), 0))
	}
	c := checkers.Get().(*checker)
	defer checkers.Put(c)
	x := &c[crc32.ChecksumIEEE(lastName(doc))%uint32(len(c))]
	if *x == nil {
		*x = NewExtractor(nil, record.DefaultMaxDepth).(*extractor)
	}
	(*x).maxDepth = maxDepth
	return (*x).Extract(doc, nil)
}

// lastName guesses at the name of an object's last member, which tells most shapes apart.
func lastName(doc []byte) []byte {
	for end := len(doc) - 1; end > 0; end-- {
		if doc[end] == ':' && doc[end-1] == '"' {
			return doc[bytes.LastIndexByte(doc[:end-1], '"')+1 : end-1]
		}
	}
	return nil
}
