package admin

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A Filter picks dead letters. The zero value picks all.
type Filter struct {
	Node, Key string
	Numbers   []uint64
	// Through is the highest number.
	Through uint64
	// Cause is a part of the error's text, in any case.
	Cause string
	// Late picks only the late records, or if it is false only the others.
	Late *bool
	// Since and Until bound when they failed. Until is left out.
	Since, Until time.Time
}

// Picks reports whether a letter passes the filter.
func (f Filter) Picks(number uint64, letter *store.DeadLetter) bool {
	failed := time.Unix(0, letter.At)
	return (f.Node == "" || f.Node == letter.Node) && (f.Key == "" || f.Key == string(letter.Key)) &&
		(len(f.Numbers) == 0 || slices.Contains(f.Numbers, number)) && (f.Through == 0 || number <= f.Through) &&
		(f.Late == nil || *f.Late == letter.Late()) &&
		!failed.Before(f.Since) && (f.Until.IsZero() || failed.Before(f.Until)) &&
		(f.Cause == "" || strings.Contains(strings.ToLower(letter.Cause), strings.ToLower(f.Cause)))
}

// Span returns bounds on the numbers that the filter picks.
func (f Filter) Span() (after, through uint64) {
	through = cmp.Or(f.Through, math.MaxUint64)
	if len(f.Numbers) == 0 {
		return 0, through
	}
	return max(slices.Min(f.Numbers), 1) - 1, min(slices.Max(f.Numbers), through)
}

// Lacks returns the error for one of the filter's numbers that is not there.
func (f Filter) Lacks(number uint64) error {
	if f.Node != "" {
		return refuse("%s has no dead letter %d", f.Node, number)
	}
	return refuse("there is no dead letter %d", number)
}

// EachLetter visits the letters that the filter picks, in order. It then refuses a filter
// that names a node or a number that is not there.
func EachLetter(s store.Reader, f Filter, visit func(number uint64, letter *store.DeadLetter) error) error {
	missing, found := slices.Clone(f.Numbers), false
	var failure error
	err := outbox.EachLetter(s, 0, func(number uint64, _ int64, letter *store.DeadLetter) bool {
		if f.Node == "" || f.Node == letter.Node {
			missing, found = slices.DeleteFunc(missing, func(n uint64) bool { return n == number }), true
		}
		if f.Picks(number, letter) {
			failure = visit(number, letter)
		}
		return failure == nil
	})
	switch {
	case err != nil:
		return err
	case failure != nil:
		return failure
	case len(missing) > 0:
		return f.Lacks(missing[0])
	case found || f.Node == "":
		return nil
	}
	m, err := manifest.Load(s)
	if err == nil {
		_, err = find(m, f.Node)
	}
	return err
}

// AppendLetter appends a letter as the errors port gives it, after its number and when it failed.
func AppendLetter(dst []byte, number uint64, letter *store.DeadLetter) []byte {
	dst = strconv.AppendUint(append(dst, `{"number":`...), number, 10)
	if dst = appendTime(append(dst, `,"failed_at":`...), letter.At); letter.Partial {
		dst = append(dst, `,"replayable":false`...)
	}
	brace := len(dst)
	dst = letter.AppendJSON(dst)
	dst[brace] = ','
	return dst
}

// Discard removes the letters that the filter picks, and returns how many.
func Discard(s store.Store, f Filter) (int, error) {
	var numbers []uint64
	err := EachLetter(s, f, func(number uint64, _ *store.DeadLetter) error {
		numbers = append(numbers, number)
		return nil
	})
	if err != nil {
		return 0, err
	}
	return len(numbers), DiscardNumbers(s, numbers)
}

// DiscardNumbers removes the letters with some numbers.
func DiscardNumbers(s store.Store, numbers []uint64) error {
	letters, err := outbox.OpenLetters(s, 0)
	if err != nil {
		return err
	}
	return letters.Discard(numbers, s.Commit)
}
