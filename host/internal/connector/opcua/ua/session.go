package ua

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"
)

// Lifetime is how long a server is asked to keep a session, and its subscription, without hearing from the client.
const Lifetime = time.Minute

// A Config says how to reach a server.
type Config struct {
	URL  string
	Mode Mode
	// Client is needed unless the Mode is None.
	Client Identity
	// Trust says why a server's certificate is not to be trusted, or returns nil.
	Trust func(Certificate) error
	// The login is by Username if that is set, or else as User, or else anonymous.
	Username, Password string
	User               *Identity
	// AllowPlainPassword lets the password go unencrypted, or to a server that is not trusted.
	AllowPlainPassword bool
	// Name is how the server lists the session.
	Name    string
	Timeout time.Duration
}

func (c *Config) trusted(e endpoint) (Certificate, error) {
	server, err := ParseCertificate(e.certificate)
	if err != nil {
		return server, fmt.Errorf("cannot use the server's certificate: %w", err)
	}
	return server, c.Trust(server)
}

// ErrClientRefused is part of an error that most likely means that the server does not trust the client's certificate.
var ErrClientRefused = errors.New("the server refused a secure connection")

// A Session is a login at a server. It can outlive its connection.
type Session struct {
	config   *Config
	endpoint endpoint
	channel  *channel
	token    NodeID
	// nonce is the server's latest, which the next activation must sign.
	nonce []byte
	// The most nodes that one request may name.
	maxRead, maxMonitor int
}

// Connect logs in.
func Connect(ctx context.Context, config *Config) (*Session, error) {
	endpoints, err := discover(ctx, config)
	if err != nil {
		return nil, err
	}
	s := &Session{config: config, maxRead: maxNodes, maxMonitor: maxNodes}
	if s.endpoint, err = choose(endpoints, config.Mode); err != nil {
		return nil, err
	}
	if err := s.dial(ctx); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{s.create, s.activate, s.readLimits} {
		if err := step(ctx); err != nil {
			s.Close(context.WithoutCancel(ctx))
			return nil, err
		}
	}
	return s, nil
}

// Resume goes on over a new connection. If the server no longer has the session, the error is an ErrSessionLost.
func (s *Session) Resume(ctx context.Context) error {
	s.channel.Close()
	// This tells a server that is out of reach from one that hangs up because it has a new certificate.
	if _, err := discover(ctx, s.config); err != nil {
		return err
	}
	err := s.dial(ctx)
	if err == nil {
		err = s.activate(ctx)
	}
	if err != nil {
		return errors.Join(ErrSessionLost, err)
	}
	return nil
}

// ErrSessionLost says that the server is in reach, but the session cannot go on.
var ErrSessionLost = errors.New("the session is lost")

// Connected reports whether the connection was sound at the last request.
func (s *Session) Connected() bool { return s.channel.broken == nil }

// Time returns the server's time at its last answer, in nanoseconds since 1970.
func (s *Session) Time() int64 { return s.channel.serverTime }

func (s *Session) dial(ctx context.Context) (err error) {
	secure := security{mode: s.config.Mode, own: s.config.Client}
	if secure.mode != None {
		secure.policy = findPolicy(s.endpoint.policyURI)
		if secure.server, err = s.config.trusted(s.endpoint); err != nil {
			return err
		}
	}
	c, err := dial(ctx, s.config.URL, secure, s.config.Timeout)
	if err != nil {
		return s.blameClient(err)
	}
	s.channel = c
	return nil
}

// blameClient marks the ways in which servers turn a certificate down. Some just hang up.
func (s *Session) blameClient(err error) error {
	status, _ := errors.AsType[Status](err)
	aboutCertificate := status.Code() >= BadCertificateInvalid && status.Code() < BadUserAccessDenied
	if s.config.Mode != None && (aboutCertificate || errors.Is(err, errClosed) || errors.Is(err, syscall.ECONNRESET)) {
		return fmt.Errorf("%w: %w", ErrClientRefused, err)
	}
	return err
}

func (s *Session) call(ctx context.Context, service uint32, body writer) (*reader, error) {
	return s.channel.call(ctx, service, s.token, body, 0)
}

func (s *Session) create(ctx context.Context) error {
	const hasText, client = 2, 1
	own, nonce := s.config.Client, newNonce()
	if own.URI == "" {
		own.URI = "urn:brume"
	}
	request := writer{}.text(own.URI).text("urn:brume").u8(hasText).text("Brume").u32(client).null().null().null().
		null().text(s.config.URL).text(s.config.Name).bytes(nonce).bytes(own.DER).millis(Lifetime).u32(maxMessage)
	r, err := s.call(ctx, createSession, request)
	if err != nil {
		return s.blameClient(err)
	}
	_, s.token, _, s.nonce = r.node(), r.node(), r.millis(), r.bytes()
	if certificate := r.bytes(); len(s.endpoint.certificate) == 0 {
		s.endpoint.certificate = certificate
	}
	// Unlike those that were discovered, these have come over the secure channel.
	if e, err := choose(r.endpoints(), s.config.Mode); err == nil && e.policyURI == s.endpoint.policyURI {
		s.endpoint.logins = e.logins
	}
	r.each(func() { r.bytes(); r.bytes() }) // Software certificates.
	_, signature := r.bytes(), r.bytes()
	if c := s.channel; r.err == nil && c.policy != nil &&
		!c.policy.verify(c.server.PublicKey, signature, own.DER, nonce) {
		return errForged
	}
	return r.err
}

func (s *Session) activate(ctx context.Context) (err error) {
	request := writer{}.null().null()
	if c := s.channel; c.policy != nil {
		signature, err := c.policy.sign(c.own.Key, c.server.DER, s.nonce)
		if err != nil {
			return err
		}
		request = writer{}.text(c.policy.signatureURI).bytes(signature)
	}
	if request, err = s.identify(request.null().null()); err != nil { // No software certificates, and any locale.
		return err
	}
	r, err := s.call(ctx, activateSession, request)
	if err != nil {
		return fmt.Errorf("the server refused the login: %w", err)
	}
	s.nonce = r.bytes()
	return r.err
}

// Close ends the session and its subscription, since a controller has room for only a few, and disconnects.
func (s *Session) Close(ctx context.Context) {
	if c := s.channel; s.token != (NodeID{}) {
		if errors.Is(c.broken, context.Canceled) {
			c.broken = nil // Only the wait for an answer was given up, so the server still listens.
		}
		c.timeout = min(c.timeout, time.Second)
		const deleteSubscriptions = 1
		_, _ = s.call(ctx, closeSession, writer{}.u8(deleteSubscriptions)) // If this fails, the session times out.
	}
	s.channel.close(ctx)
}
