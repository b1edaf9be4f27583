package cases

import (
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
)

// letterFields are those of a record on an errors port.
var letterFields = []string{"node", "error", "origin", "key", "time", "payload", "payload_base64"}

func (it item) members() map[string]any {
	if !it.isJSON {
		return nil
	}
	members, _ := parse(it.text).(map[string]any)
	return members
}

// checkLetter says what is wrong with an expected dead letter, if anything.
func checkLetter(want item) string {
	members := want.members()
	if members == nil {
		return `expected a table such as { node = "NAME", error = "part of the message" }`
	}
	for name, value := range members {
		if !slices.Contains(letterFields, name) {
			return "a dead letter has no " + name + suggest.Hint(name, letterFields)
		}
		if _, ok := value.(string); !ok {
			return "a dead letter's " + name + " is text; put it in quotes"
		}
	}
	return ""
}

// sameLetter looks only at the fields that are expected, and for a part of the error.
func sameLetter(want, got item) bool {
	fields := got.members()
	for name, value := range want.members() {
		wanted, _ := value.(string)
		text, _ := fields[name].(string)
		if text != wanted && (name != "error" || !strings.Contains(text, wanted)) {
			return false
		}
	}
	return true
}

func sameRecord(want, got item) bool { return want.value == got.value }
