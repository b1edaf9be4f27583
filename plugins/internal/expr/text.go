package expr

import (
	"strings"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// maxText bounds the bytes of text that concat or replace makes. Longer text is missing.
const maxText = 1 << 20

func concat(args []actor.Value) actor.Value {
	var joined strings.Builder
	for _, arg := range args {
		part := arg.String()
		if joined.Len()+len(part) > maxText {
			return actor.Value{}
		}
		joined.WriteString(part)
	}
	return actor.StringValue(joined.String())
}

func replace(args []actor.Value) actor.Value {
	text, old, with := args[0].String(), args[1].String(), args[2].String()
	if old == "" {
		return actor.StringValue(text)
	}
	if int64(len(text))+int64(strings.Count(text, old))*int64(len(with)-len(old)) > maxText {
		return actor.Value{}
	}
	return actor.StringValue(strings.ReplaceAll(text, old, with))
}

// substring counts characters from 1, or back from -1.
func substring(args []actor.Value) actor.Value {
	text := []rune(args[0].String())
	size := int64(len(text))
	start, _ := args[1].Int()
	length, ok := size, true
	if len(args) > 2 {
		length, ok = args[2].Int()
	}
	if start == 0 || !ok || length < 0 {
		return actor.Value{}
	}
	from := min(max(fromZero(start, size), 0), size)
	return actor.StringValue(string(text[from : from+min(length, size-from)]))
}

// splitPart counts parts from 1, or back from -1.
func splitPart(args []actor.Value) actor.Value {
	text, separator := args[0].String(), args[1].String()
	n, _ := args[2].Int()
	if n == 0 || separator == "" {
		return actor.Value{}
	}
	skip := fromZero(n, int64(strings.Count(text, separator))+1)
	for part := range strings.SplitSeq(text, separator) {
		if skip == 0 {
			return actor.StringValue(part)
		}
		skip--
	}
	return actor.Value{}
}

// fromZero turns a place among size things into an index.
func fromZero(place, size int64) int64 {
	if place < 0 {
		return size + place
	}
	return place - 1
}
