package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// An Identity is a member's certificate, and the authority that it trusts.
type Identity struct {
	Name string

	pair  tls.Certificate
	roots *x509.CertPool
}

// Load reads the named member's identity from dir, and checks that its peers would accept it.
func Load(dir, name string) (*Identity, error) {
	fail := func(err error) (*Identity, error) {
		return nil, fmt.Errorf("%w; copy ca.crt, %s.crt and %[2]s.key from the folder that `brume node certs` made",
			err, name)
	}
	ca, err := os.ReadFile(certFile(dir, authority))
	if err != nil {
		return fail(err)
	}
	id := &Identity{Name: name, roots: x509.NewCertPool()}
	if !id.roots.AppendCertsFromPEM(ca) {
		return fail(fmt.Errorf("%s holds no certificate", certFile(dir, authority)))
	}
	if id.pair, err = tls.LoadX509KeyPair(certFile(dir, name), keyFile(dir, name)); err != nil {
		return fail(fmt.Errorf("cannot use %s with its key: %w", certFile(dir, name), err))
	}
	if err := id.verify([]*x509.Certificate{id.pair.Leaf}, x509.ExtKeyUsageClientAuth, is(name)); err != nil {
		return fail(fmt.Errorf("%s: %w", certFile(dir, name), err))
	}
	return id, nil
}

// Server returns the settings for accepting the site's members whose names admit has no error for.
func (id *Identity) Server(admit func(name string) error) *tls.Config {
	return id.config(x509.ExtKeyUsageClientAuth, admit)
}

// Client returns the settings for dialling the named member, whatever its address.
func (id *Identity) Client(name string) *tls.Config {
	return id.config(x509.ExtKeyUsageServerAuth, is(name))
}

// PeerName returns the name of the member at the other end, once the handshake has succeeded.
func PeerName(conn *tls.Conn) string {
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func (id *Identity) config(usage x509.ExtKeyUsage, admit func(string) error) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{id.pair},
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		// The standard checks want a host name and a clock, so VerifyConnection replaces them.
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true,
		VerifyConnection: func(s tls.ConnectionState) error { return id.verify(s.PeerCertificates, usage, admit) },
	}
}

func (id *Identity) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage, admit func(string) error) error {
	if len(chain) == 0 || chain[0].IsCA {
		return errors.New("there is no node's certificate")
	}
	leaf := chain[0]
	if _, err := leaf.Verify(x509.VerifyOptions{
		Roots: id.roots, KeyUsages: []x509.ExtKeyUsage{usage}, CurrentTime: leaf.NotBefore,
	}); err != nil {
		return fmt.Errorf("the certificate is not from this site's authority: %w", err)
	}
	return admit(leaf.Subject.CommonName)
}

func is(want string) func(string) error {
	return func(name string) error {
		if name != want {
			return fmt.Errorf("the certificate is that of %q, not of %q", name, want)
		}
		return nil
	}
}
