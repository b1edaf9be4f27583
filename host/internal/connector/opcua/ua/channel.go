package ua

import (
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // The protocol names certificates by it.
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"time"
)

// The requests, by the id of their binary encoding. That of the answer is 3 more.
const (
	getEndpoints         = 428
	openSecureChannel    = 446
	closeSecureChannel   = 452
	createSession        = 461
	activateSession      = 467
	closeSession         = 473
	browse               = 527
	browseNext           = 533
	read                 = 631
	createMonitoredItems = 751
	deleteMonitoredItems = 781
	createSubscription   = 787
	publish              = 826
	republish            = 832
)

// tokenLifetime is how long a channel asks to use its keys.
var tokenLifetime = time.Hour

// security is what a channel is opened with. Nothing that the server sends on the channel changes it.
type security struct {
	mode Mode
	// policy is nil in the mode None.
	policy *policy
	own    Identity
	server Certificate
}

// A channel is the secure channel of Part 6, 6.7.
type channel struct {
	transport
	security
	timeout time.Duration
	// broken is the failure after which the channel cannot be used.
	broken error

	id, token uint32
	renewAt   time.Time
	sealer    sealer
	// openers has one for the token, and one for the token before.
	openers map[uint32]opener

	request, sent, received uint32
	serverTime              int64
}

func dial(ctx context.Context, serverURL string, s security, timeout time.Duration) (*channel, error) {
	address, err := Address(serverURL)
	if err != nil {
		return nil, err
	}
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &channel{transport: transport{Conn: conn}, security: s, timeout: timeout}
	if err = c.within(ctx, timeout, func() error { return c.hello(serverURL) }); err == nil {
		err = c.within(ctx, timeout, c.open)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

// within does some talking, which fails when the time is up or ctx ends.
func (c *channel) within(ctx context.Context, limit time.Duration, talk func() error) error {
	if err := errors.Join(ctx.Err(), c.SetDeadline(time.Now().Add(limit))); err != nil {
		return err
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = c.SetDeadline(time.Unix(1, 0)) // It fails only once the connection is closed.
		close(interrupted)
	})
	err := talk()
	if !stop() {
		<-interrupted
		return ctx.Err()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("the server did not answer in %v", limit.Round(time.Millisecond))
	}
	return err
}

// open gets the channel's first keys, or new ones.
func (c *channel) open() error {
	var seal sealer
	var open opener
	var nonce []byte
	header := newChunk("OPNF").u32(c.id)
	if c.policy == nil {
		header = header.text(policyPrefix + "None").null().null()
	} else {
		thumbprint := sha1.Sum(c.server.DER) //nolint:gosec // As above.
		header = header.text(policyPrefix + c.policy.name).bytes(c.own.DER).bytes(thumbprint[:])
		seal, open = c.policy.asymmetric(c.own.Key, c.server.PublicKey)
		nonce = newNonce()
	}
	const version, issue, renew = 0, 0, 1
	request, kind := c.newRequest(openSecureChannel, NodeID{}, c.timeout).u32(version), uint32(renew)
	if c.openers == nil {
		kind = issue
	}
	request = request.u32(kind).u32(uint32(c.mode)).bytes(nonce).u32(uint32(tokenLifetime.Milliseconds()))
	asked := time.Now()
	if err := c.send(seal, header, request); err != nil {
		return err
	}
	// The policy and the certificate that the answer names are passed over: it must be signed with the trusted key.
	r, err := c.receive("OPN", func(r *reader) (opener, bool) { r.bytes(); r.bytes(); r.bytes(); return open, true })
	if err == nil {
		err = c.readHeader(r, openSecureChannel)
	}
	if err != nil {
		return err
	}
	r.u32() // The version.
	id, token, _, lifetime, serverNonce := r.u32(), r.u32(), r.time(), r.u32(), r.bytes()
	if r.err != nil || c.policy != nil && len(serverNonce) < nonceSize {
		return errMalformed
	}
	if c.policy != nil {
		seal, open = c.policy.symmetric(c.mode, nonce, serverNonce)
	}
	openers := map[uint32]opener{token: open}
	if former, ok := c.openers[c.token]; ok && token != c.token {
		openers[c.token] = former
	}
	c.id, c.token, c.sealer, c.openers = id, token, seal, openers
	c.renewAt = asked.Add(min(time.Duration(lifetime)*time.Millisecond, tokenLifetime) * 3 / 4)
	return nil
}

// call sends a request, and returns the answer after its header. The server may take wait longer than the timeout.
// If it refuses the request, the error is a Status, and the channel can be used again.
func (c *channel) call(ctx context.Context, service uint32, session NodeID, body writer, wait time.Duration) (
	r *reader, err error,
) {
	if c.broken == nil && time.Now().After(c.renewAt) {
		c.broken = c.within(ctx, c.timeout, c.open)
	}
	if c.broken != nil {
		return nil, c.broken
	}
	c.broken = c.within(ctx, c.timeout+wait, func() error {
		if err := c.post("MSG", append(c.newRequest(service, session, c.timeout+wait), body...)); err != nil {
			return err
		}
		r, err = c.receive("MSG", func(r *reader) (opener, bool) { o, ok := c.openers[r.u32()]; return o, ok })
		return err
	})
	if c.broken != nil {
		return nil, c.broken
	}
	return r, c.readHeader(r, service)
}

func (c *channel) newRequest(service uint32, session NodeID, timeout time.Duration) writer {
	c.request++
	const noDiagnostics = 0
	return writer{}.node(Standard(service)).node(session).time(time.Now()).u32(c.request).u32(noDiagnostics).null().
		u32(uint32(timeout.Milliseconds())).noObject()
}

// readHeader reads the start of the answer to a service.
func (c *channel) readHeader(r *reader, service uint32) error {
	kind, sent, _, status := r.node(), r.time(), r.u32(), r.status()
	c.serverTime = cmp.Or(sent, time.Now().UnixNano())
	r.skipDiagnostics()
	r.skipTexts()
	r.object()
	switch {
	case status.IsBad():
		return status
	case kind != Standard(service+3):
		return errMalformed
	}
	return r.err
}

// post sends a message in as many chunks as it takes.
func (c *channel) post(kind string, message []byte) error {
	const overhead = 128 // More than the headers, the padding and the signature.
	for len(message) > 0 {
		n, last := min(len(message), c.sendSize-overhead), "C"
		if n == len(message) {
			last = "F"
		}
		if err := c.send(c.sealer, newChunk(kind+last).u32(c.id).u32(c.token), message[:n]); err != nil {
			return err
		}
		message = message[n:]
	}
	return nil
}

// Sequence numbers wrap to below 1024 once they are within 1024 of the largest.
const wrapMargin = 1024

func (c *channel) send(s sealer, header writer, body []byte) error {
	if c.sent > math.MaxUint32-wrapMargin {
		c.sent = 0
	}
	c.sent++
	return c.write(s, append(header.u32(c.sent).u32(c.request), body...), len(header))
}

// receive returns the answer to the last request. choose reads a chunk's security header.
func (c *channel) receive(kind string, choose func(*reader) (opener, bool)) (*reader, error) {
	for message := []byte(nil); ; {
		chunk, err := c.read(kind)
		if err != nil {
			return nil, err
		}
		r := reader{rest: chunk}
		last := r.take(12)[3]
		o, known := choose(&r)
		if r.err != nil || !known {
			return nil, errMalformed
		}
		if r.rest, err = o.open(chunk, len(chunk)-len(r.rest)); err != nil {
			return nil, err
		}
		sequence, request := r.u32(), r.u32()
		wrapped := c.received >= math.MaxUint32-wrapMargin && sequence < wrapMargin
		if c.policy != nil && c.openers != nil && sequence != c.received+1 && !wrapped {
			return nil, errors.New("a message of the server was repeated or dropped on the way")
		}
		switch c.received = sequence; {
		case r.err != nil:
			return nil, r.err
		case request != c.request: // It answers one that was given up.
			continue
		case len(message)+len(r.rest) > maxMessage:
			return nil, errTooLarge
		case last == 'A':
			return nil, readFailure(r.rest)
		}
		if message = append(message, r.rest...); last == 'F' {
			return &reader{rest: message}, nil
		}
	}
}

// close says goodbye, which the server does not answer, and disconnects.
func (c *channel) close(ctx context.Context) {
	_ = c.within(ctx, time.Second, func() error { // If this fails, the server notices the connection's end.
		return c.post("CLO", c.newRequest(closeSecureChannel, NodeID{}, 0))
	})
	c.Close()
	c.broken = net.ErrClosed
}
