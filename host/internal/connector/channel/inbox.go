package channel

import (
	"bytes"
	"sync"
)

const (
	// maxInbox bounds the messages that wait for Read. More are dropped, and their senders repeat them.
	maxInbox = 16 << 20
	// inboxOverhead is what a message counts for beside its bytes.
	inboxOverhead = 64
)

// An inbox keeps the connection read while the pipeline is held up.
type inbox struct {
	mu       sync.Mutex
	messages [][]byte
	size     int
}

func (b *inbox) put(message []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size < maxInbox {
		b.messages, b.size = append(b.messages, bytes.Clone(message)), b.size+len(message)+inboxOverhead
	}
}

func (b *inbox) next() (message []byte, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.messages) == 0 {
		return nil, false
	}
	message, b.messages[0], b.messages = b.messages[0], nil, b.messages[1:]
	b.size -= len(message) + inboxOverhead
	return message, true
}

func (b *inbox) empty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.messages) == 0
}
