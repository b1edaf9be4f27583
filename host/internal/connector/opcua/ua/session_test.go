package ua

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopcua/opcua/uapolicy"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func newIdentity(t *testing.T, bits int) Identity {
	key := must.Get(rsa.GenerateKey(rand.Reader, bits))(t)
	template := &x509.Certificate{URIs: []*url.URL{{Scheme: "urn", Opaque: "test"}}}
	der := must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)
	return Identity{must.Get(ParseCertificate(der))(t), key, "urn:test"}
}

// tampered changes what is read from a connection.
type tampered struct {
	net.Conn
	read func([]byte) (int, error)
}

func (c tampered) Read(into []byte) (int, error) { return c.read(into) }

func TestSecureChannels(t *testing.T) {
	// Keys of over 2048 bits have their padding counted in two bytes.
	server := rig.StartOPCUA(t, rig.OPCUAOptions{KeyBits: 3072, Password: "secret", Setup: `
await put("text", "x" * 200_000)
for i in range(1100): await put(f"wide.{i}", i)`})
	config := func(mode Mode, own Identity) *Config {
		return &Config{
			URL: server.URL(), Mode: mode, Client: own, Username: "operator", Password: "secret",
			Timeout: rig.Patience, Trust: func(Certificate) error { return nil },
		}
	}
	small, large := newIdentity(t, 2048), newIdentity(t, 3072)
	text := must.Get(ParseNodeID("ns=2;s=text"))(t)
	connect := func(t *testing.T, c *Config) *Session {
		s := must.Get(Connect(t.Context(), c))(t)
		t.Cleanup(func() { s.Close(context.Background()) })
		return s
	}

	all := policies
	for i, p := range all {
		for _, mode := range []Mode{Sign, Encrypt} {
			t.Run(fmt.Sprint(p.name, mode), func(t *testing.T) {
				policies = all[i:]
				defer func() { policies = all }()
				s := connect(t, config(mode, []Identity{small, large}[(i+int(mode))%2]))
				must.Equal(t, s.channel.policy.name, p.name)
				for range 3 {
					token := s.channel.token
					s.channel.renewAt = time.Time{}
					must.Equal(t, len(must.Get(s.Read(t.Context(), Fresh, text))(t)[0].JSON), 200_002)
					must.Equal(t, s.channel.token != token, true)
				}
			})
		}
	}

	t.Run("Children", func(t *testing.T) {
		children, err := connect(t, config(Encrypt, small)).Children(t.Context(),
			must.Get(ParseNodeID("ns=2;s=wide"))(t))
		must.Equal(t, len(must.Get(children, err)(t)), 1100)
	})

	t.Run("AChangedByte", func(t *testing.T) {
		s := connect(t, config(Sign, small))
		conn := s.channel.Conn
		s.channel.Conn = tampered{conn, func(into []byte) (int, error) {
			n, err := conn.Read(into)
			copy(into, bytes.Replace(into[:n], []byte("xxxx"), []byte("xyxx"), 1))
			return n, err
		}}
		_, err := s.Read(t.Context(), Fresh, text)
		must.Equal(t, err, errForged)
		must.Equal(t, s.Connected(), false)
	})

	t.Run("ARepeatedAnswer", func(t *testing.T) {
		s := connect(t, config(Encrypt, small))
		conn, answer := s.channel.Conn, &bytes.Buffer{}
		s.channel.Conn = tampered{conn, io.TeeReader(conn, answer).Read}
		must.Get(s.Namespaces(t.Context()))(t)
		s.channel.Conn = tampered{conn, answer.Read}
		_, err := s.Namespaces(t.Context())
		must.Fail(t, err, "repeated or dropped")
	})

	t.Run("AServerWithoutTheTrustedKey", func(t *testing.T) {
		c := connect(t, config(Encrypt, small)).channel
		// It can read the request, but its signature is checked against another key.
		_, c.openers[c.token] = c.policy.symmetric(Encrypt, newNonce(), newNonce())
		_, err := c.call(t.Context(), getEndpoints, NodeID{}, writer{}.null().null().null(), 0)
		must.Equal(t, err, errForged)
		seal, _ := c.policy.asymmetric(large.Key, small.PublicKey)
		_, open := c.policy.asymmetric(small.Key, c.server.PublicKey)
		_, err = open.open(must.Get(seal.seal(newChunk("OPNF").u64(0), 8))(t), 8)
		must.Equal(t, err, errForged)
	})
}

func TestACertificateMayHaveBlemishesAndAChain(t *testing.T) {
	own := newIdentity(t, 2048)
	const serial = 4 + 4 + 5 + 2 // It follows two sequences, the version, and its own tag and length.
	negative := slices.Clone(own.DER)
	negative[serial] |= 0x80
	_, err := x509.ParseCertificate(negative)
	must.Fail(t, err, "negative serial")
	must.Equal(t, must.Get(ParseCertificate(slices.Concat(negative, own.DER)))(t).DER, negative)
}

func TestAnotherImplementationDecryptsPasswordsUnderEachPolicy(t *testing.T) {
	server := newIdentity(t, 2048)
	config := &Config{Mode: Sign, Password: strings.Repeat("long", 100), Trust: func(Certificate) error { return nil }}
	s := Session{config: config, endpoint: endpoint{certificate: server.DER}, nonce: newNonce()}
	for _, uri := range []string{basic128, basic256, policyPrefix + policies[0].name, policyPrefix + policies[1].name} {
		secret, algorithm, err := s.protectPassword(uri)
		must.OK(t, err)
		theirs := must.Get(uapolicy.Asymmetric(uri, server.Key, server.PublicKey))(t)
		must.Equal(t, algorithm, theirs.EncryptionURI())
		plain := reader{rest: must.Get(theirs.Decrypt(secret))(t)}
		must.Equal(t, plain.text(), config.Password+string(s.nonce))
	}
}
