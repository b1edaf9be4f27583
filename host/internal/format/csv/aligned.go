package csv

import (
	"bytes"
	"regexp"
)

// In columns that are aligned with spaces, a date and a time under one name are one cell.
var (
	datePart = regexp.MustCompile(`^\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}$`)
	timePart = regexp.MustCompile(`^ \d\d?:\d\d[^ ]*`)
)

// joinTime returns c, which ends at row[end], with the time that follows it, if it is a date.
func joinTime(row []byte, c cell, end int) (joined cell, ok bool) {
	if c.quoted || !bytes.HasSuffix(row[:end], c.text) || !datePart.Match(c.text) {
		return c, false
	}
	n := len(timePart.Find(row[end:]))
	return cell{text: row[end-len(c.text) : end+n]}, n > 0
}

// countJoined returns the number of cells in a row if each date and its time are one.
func countJoined(row []byte) (n int) {
	row = bytes.TrimRight(row, " \t")
	for at := 0; at <= len(row); at, n = at+1, n+1 {
		var c cell
		c, at, _ = nextCell(row, at, ' ')
		if joined, ok := joinTime(row, c, at); ok {
			at += len(joined.text) - len(c.text)
		}
	}
	return n
}

func countCells(row []byte, delimiter byte) (n int) {
	for at := 0; at <= len(row); at, n = at+1, n+1 {
		_, at, _ = nextCell(row, at, delimiter)
	}
	return n
}
