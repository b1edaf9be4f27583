package lab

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

// A Report prints figures as Markdown, and counts the targets that were missed.
type Report struct {
	Out     io.Writer
	targets [][]string
	Missed  int
	// Last, if set, is a line to end with.
	Last string
}

func (r *Report) Say(format string, args ...any) { fmt.Fprintf(r.Out, "\n"+format+"\n", args...) }

// Table prints rows, of which the first has the headings.
func (r *Report) Table(rows [][]string) {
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
	fmt.Fprintln(r.Out)
	for _, row := range slices.Concat(rows[:1], [][]string{rule}, rows[1:]) {
		fmt.Fprintf(r.Out, "| %-*s |", widths[0], row[0])
		for i, cell := range row[1:] {
			fmt.Fprintf(r.Out, " %*s |", widths[i+1], cell)
		}
		fmt.Fprintln(r.Out)
	}
}

// A Unit is the format of a measured number.
type Unit string

const (
	Times    Unit = "%.2f×"
	InMiB    Unit = "%.1f MiB"
	InMillis Unit = "%.2f ms"
	Percent  Unit = "%.0f%%"
	Whole    Unit = "%.0f"
)

func (u Unit) Format(x float64) string { return fmt.Sprintf(string(u), x) }

func (r *Report) AtLeast(what string, got, want float64, u Unit) {
	r.Target(what, "at least "+u.Format(want), u.Format(got), got >= want)
}

func (r *Report) AtMost(what string, got, want float64, u Unit) {
	r.Target(what, "at most "+u.Format(want), u.Format(got), got <= want)
}

func (r *Report) Target(what, want, got string, met bool) {
	result := "met"
	if !met {
		result = "MISSED"
		r.Missed++
	}
	r.targets = append(r.targets, []string{what, want, got, result})
}

// verdict prints the targets, and fails if any was missed.
func (r *Report) verdict() error {
	r.Table(append([][]string{{"", "Target", "Measured", ""}}, r.targets...))
	if r.Last != "" {
		r.Say("%s", r.Last)
	}
	if r.Missed > 0 {
		return fmt.Errorf("missed %d of %d targets", r.Missed, len(r.targets))
	}
	return nil
}

// Quantile returns the least value that the given share of them do not exceed.
func Quantile[T cmp.Ordered](values []T, share float64) T {
	rank := int(math.Ceil(share * float64(len(values))))
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}

func Median[T cmp.Ordered](values []T) T { return Quantile(values, 0.5) }

func medianOf[S any, T cmp.Ordered](items []S, value func(S) T) T {
	values := make([]T, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return Median(values)
}

func MiB(bytes int64) float64 { return float64(bytes) / (1 << 20) }

func Millis(d time.Duration) float64 { return d.Seconds() * 1e3 }

func Micros(d time.Duration) string { return fmt.Sprintf("%.2f µs", d.Seconds()*1e6) }

// Grouped writes a count with commas between the thousands.
func Grouped[T int | int64 | float64](n T) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
