package ua

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrPlainPassword says that the server would have to be sent the password unencrypted.
var ErrPlainPassword = errors.New("the server takes the password only in the clear")

// The identity tokens, by the id of their binary encoding.
const anonymousToken, usernameToken, x509Token = 321, 324, 327

// Many servers still want passwords encrypted under these deprecated policies.
const basic256, basic128 = policyPrefix + "Basic256", policyPrefix + "Basic128Rsa15"

// chooseLogin returns the best of the endpoint's logins that suit the configuration.
func (c *Config) chooseLogin(e endpoint) (login, error) {
	kind := anonymous
	if c.Username != "" {
		kind = withPassword
	} else if c.User != nil {
		kind = withCertificate
	}
	var best login
	var bestRank int
	var offered []string
	for _, l := range e.logins {
		l.policyURI = cmp.Or(l.policyURI, e.policyURI)
		if rank := l.rank(); rank > 0 && l.kind != kind {
			offered = append(offered, l.kind.String())
		} else if rank > bestRank {
			best, bestRank = l, rank
		}
	}
	// Part 4 lets a client leave out the token if it is anonymous, and some servers list none.
	if bestRank == 0 && (kind != anonymous || len(e.logins) > 0) {
		slices.Sort(offered)
		return best, fmt.Errorf("the server takes no %s login; it offers: %s", kind,
			cmp.Or(strings.Join(slices.Compact(offered), ", "), "none that is safe"))
	}
	return best, nil
}

// rank is higher for a login that is better protected, and 0 for one that cannot be used.
func (l login) rank() int {
	switch {
	case l.kind == anonymous || findPolicy(l.policyURI) != nil:
		return 4
	case l.kind == withPassword:
		return 1 + slices.Index([]string{policyPrefix + "None", basic128, basic256}, l.policyURI)
	}
	return 0
}

// identify writes the user's token and signature, the end of an ActivateSessionRequest.
func (s *Session) identify(w writer) (writer, error) {
	l, err := s.config.chooseLogin(s.endpoint)
	if err != nil {
		return nil, err
	}
	token := writer{}.text(l.id)
	switch l.kind {
	case withPassword:
		secret, algorithm, err := s.protectPassword(l.policyURI)
		return w.object(usernameToken, token.text(s.config.Username).bytes(secret).text(algorithm)).null().null(), err
	case withCertificate:
		server, err := s.config.trusted(s.endpoint) // Or the signature could log an impostor in to the real server.
		if err != nil {
			return nil, err
		}
		p := findPolicy(l.policyURI)
		signature, err := p.sign(s.config.User.Key, server.DER, s.nonce)
		return w.object(x509Token, token.bytes(s.config.User.DER)).text(p.signatureURI).bytes(signature), err
	}
	return w.object(anonymousToken, token).null().null(), nil
}

func (s *Session) protectPassword(policyURI string) (secret []byte, algorithm string, err error) {
	c := s.config
	if policyURI == policyPrefix+"None" {
		if c.Mode != Encrypt && !c.AllowPlainPassword {
			return nil, "", ErrPlainPassword
		}
		return []byte(c.Password), "", nil
	}
	// To encrypt for whoever answers would protect no better than the clear.
	server, err := ParseCertificate(s.endpoint.certificate)
	if !c.AllowPlainPassword {
		server, err = c.trusted(s.endpoint)
	}
	if err != nil {
		return nil, "", err
	}
	plain := writer{}.bytes(slices.Concat([]byte(c.Password), s.nonce))
	if policyURI == basic128 {
		const padding = 11
		secret, err = eachBlock(plain, server.PublicKey.Size()-padding, func(block []byte) ([]byte, error) {
			//nolint:staticcheck // The server demands it.
			return rsa.EncryptPKCS1v15(rand.Reader, server.PublicKey, block)
		})
		return secret, "http://www.w3.org/2001/04/xmlenc#rsa-1_5", err
	}
	if policyURI == basic256 {
		policyURI += "Sha256" // It encrypts in the same way.
	}
	p := findPolicy(policyURI)
	secret, err = p.encrypt(server.PublicKey, plain)
	return secret, p.encryptionURI, err
}
