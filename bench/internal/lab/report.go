package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A report prints figures as Markdown, and counts the targets that were missed.
type report struct {
	out     io.Writer
	targets [][]string
	missed  int
	// last, if set, is a line to end with.
	last string
}

func (r *report) say(format string, args ...any) { fmt.Fprintf(r.out, "\n"+format+"\n", args...) }

// table prints rows, of which the first has the headings.
func (r *report) table(rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell), 3)
		}
	}
	rule := []string{strings.Repeat("-", widths[0])}
	for _, width := range widths[1:] {
		rule = append(rule, strings.Repeat("-", width-1)+":")
	}
	fmt.Fprintln(r.out)
	for _, row := range slices.Concat(rows[:1], [][]string{rule}, rows[1:]) {
		fmt.Fprintf(r.out, "| %-*s |", widths[0], row[0])
		for i, cell := range row[1:] {
			fmt.Fprintf(r.out, " %*s |", widths[i+1], cell)
		}
		fmt.Fprintln(r.out)
	}
}

// A unit is the format of a measured number.
type unit string

const (
	times    unit = "%.2f×"
	inMiB    unit = "%.1f MiB"
	inMillis unit = "%.2f ms"
	percent  unit = "%.0f%%"
	whole    unit = "%.0f"
)

func (u unit) format(x float64) string { return fmt.Sprintf(string(u), x) }

func (r *report) atLeast(what string, got, want float64, u unit) {
	r.target(what, "at least "+u.format(want), u.format(got), got >= want)
}

func (r *report) atMost(what string, got, want float64, u unit) {
	r.target(what, "at most "+u.format(want), u.format(got), got <= want)
}

func (r *report) target(what, want, got string, met bool) {
	result := "met"
	if !met {
		result = "MISSED"
		r.missed++
	}
	r.targets = append(r.targets, []string{what, want, got, result})
}

// verdict prints the targets, and fails if any was missed.
func (r *report) verdict() error {
	r.table(append([][]string{{"", "Target", "Measured", ""}}, r.targets...))
	if r.last != "" {
		r.say("%s", r.last)
	}
	if r.missed > 0 {
		return fmt.Errorf("missed %d of %d targets", r.missed, len(r.targets))
	}
	return nil
}

// quantile returns the least value that the given share of them do not exceed.
func quantile[T cmp.Ordered](values []T, share float64) T {
	rank := int(math.Ceil(share * float64(len(values))))
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}

func median[T cmp.Ordered](values []T) T { return quantile(values, 0.5) }

func medianOf[S any, T cmp.Ordered](items []S, value func(S) T) T {
	values := make([]T, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return median(values)
}

func mib(bytes int64) float64 { return float64(bytes) / (1 << 20) }

func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }

func micros(d time.Duration) string { return fmt.Sprintf("%.2f µs", d.Seconds()*1e6) }

// grouped writes a count with commas between the thousands.
func grouped[T int | int64 | float64](n T) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
