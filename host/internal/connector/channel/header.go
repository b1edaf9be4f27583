package channel

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

// Every message starts with magic and the version of its format.
const (
	magic   = "brume/"
	version = 1
)

// A verb says what a message is for. Over Kafka there is only data.
type verb string

const (
	// data carries items, which follow the one numbered after.
	data verb = "data"
	// ask asks where to go on from. The sender holds the items from past after to last.
	ask verb = "ask"
	// answer tells it: the receiver has the items up to last, and has committed those up to through.
	answer verb = "answer"
	// confirm says that the items up to through are committed.
	confirm verb = "confirm"
	// call tells a sender to ask. With no store, it is for whichever run hears it.
	call verb = "call"
)

// A header is the first line of a message.
type header struct {
	verb verb
	// store names the sender's run. follows names that of the item numbered after, if it is another.
	sender, store, follows string
	after, last, through   uint64
	// round pairs an answer with its ask, and proof an ask with the call that it heard.
	round, proof uint64
}

type numberField struct {
	name  string
	value *uint64
}

func (h *header) numbers() [5]numberField {
	return [...]numberField{
		{"after", &h.after}, {"last", &h.last}, {"through", &h.through}, {"round", &h.round}, {"proof", &h.proof},
	}
}

func (h header) append(dst []byte) []byte {
	dst = fmt.Appendf(dst, "%s%d %s", magic, version, h.verb)
	if h.sender != "" {
		dst = append(append(dst, " sender="...), h.sender...)
	}
	if h.store != "" {
		dst = append(append(dst, " store="...), h.store...)
	}
	if h.follows != "" {
		dst = append(append(dst, " follows="...), h.follows...)
	}
	for _, field := range h.numbers() {
		if *field.value != 0 {
			dst = fmt.Appendf(dst, " %s=%d", field.name, *field.value)
		}
	}
	return dst
}

var (
	errForeign = errors.New("it is not a channel's message; give the channel a topic of its own")
	errDamaged = errors.New("it is damaged")
)

// maxHeader bounds the first line.
const maxHeader = 1 << 10

// parseHeader returns the lines that follow, too. It passes over fields that it does not know.
func parseHeader(message []byte) (h header, body []byte, err error) {
	line, body, _ := bytes.Cut(message, []byte("\n"))
	line, ok := bytes.CutPrefix(line, []byte(magic))
	words := bytes.Split(line[:min(len(line), maxHeader)], []byte(" "))
	switch v, err := strconv.ParseUint(string(words[0]), 10, 16); {
	case !ok || err != nil || v == 0:
		return h, nil, errForeign
	case v > version:
		return h, nil, fmt.Errorf("it has version %d, from a newer Brume; upgrade this one", v)
	case len(words) < 2 || len(line) > maxHeader:
		return h, nil, errDamaged
	}
	h.verb = verb(words[1])
	for _, word := range words[2:] {
		name, value, _ := bytes.Cut(word, []byte("="))
		switch string(name) {
		case "sender":
			h.sender = string(value)
		case "store":
			h.store = string(value)
		case "follows":
			h.follows = string(value)
		}
		for _, field := range h.numbers() {
			if field.name == string(name) {
				if *field.value, err = strconv.ParseUint(string(value), 10, 63); err != nil {
					return h, nil, errDamaged
				}
			}
		}
	}
	return h, body, nil
}
