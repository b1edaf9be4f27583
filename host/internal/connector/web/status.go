package web

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	// maxAnswer bounds the bytes that are read of an answer's headers, and of its body.
	maxAnswer = 64 << 10
	// maxReason bounds what an error quotes of that body.
	maxReason = 512
)

// aboutTLS matches the answers with which nginx, Apache and Go blame the connection, though their status is 400.
var aboutTLS = regexp.MustCompile(
	`to an HTTPS server|sent to HTTPS port|to an SSL-enabled server|SSL certificate (was sent|error)`)

// A statusError is an answer other than 2xx.
type statusError struct {
	status int
	text   string
	// wait is what the header Retry-After asks for, or 0.
	wait time.Duration
}

func (e *statusError) Error() string { return e.text }

func (c *Client) newStatusError(response *http.Response, answer []byte) *statusError {
	status := response.StatusCode
	text := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", c.server(), status, http.StatusText(status)))
	if reason := oneLine(c.redact(string(answer))); reason != "" {
		text += ": " + reason
	}
	switch to, err := response.Location(); {
	case status/100 == 3 && err == nil:
		text += fmt.Sprintf("; redirects are not followed, so set url to the final address, on %s://%s",
			to.Scheme, to.Host)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		text += "; check the token or password, and that it may write there"
	}
	return &statusError{status, text, retryAfter(response.Header)}
}

// oneLine makes a server's text fit for a log.
func oneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	if text = strings.Join(words, " "); len(text) > maxReason {
		text = text[:maxReason] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// A gateway's own clock may be years off.
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return until.Sub(now)
	}
	return time.Until(until)
}
