package opcua

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/base/atomicfile"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/opcua/ua"
)

const (
	// secretFile holds the host's key with its certificate, so that the two appear at once. publicFile is for servers.
	secretFile, publicFile = "opcua-client.pem", "opcua-client.der"
	// maxKeyFile bounds a file of certificates or a key.
	maxKeyFile = 1 << 20
)

// hostIdentity returns the certificate that all of a host's pipelines and commands share, so that a server need trust
// only one, and the file to give to servers. It makes them if there are none.
func hostIdentity(dir string, log *slog.Logger) (own ua.Identity, public string, err error) {
	secret, public := filepath.Join(dir, secretFile), filepath.Join(dir, publicFile)
	if _, err := os.Stat(secret); errors.Is(err, fs.ErrNotExist) {
		content, err := newIdentity()
		if err = cmp.Or(err, os.MkdirAll(dir, 0o700)); err == nil {
			err = atomicfile.Create(secret, content, 0o600)
		}
		if err == nil {
			log.Info("made a certificate for OPC UA servers to trust", "file", public)
		} else if !errors.Is(err, fs.ErrExist) { // If it does, another input or process was quicker.
			return own, "", err
		}
	}
	var o connector.Options
	found := readIdentity(&o, "", secret, "")
	if o.Err != nil {
		return own, "", errors.Unwrap(o.Err)
	}
	if stored, _ := os.ReadFile(public); !bytes.Equal(stored, found.DER) {
		err = atomicfile.Write(public, found.DER, 0o644)
	}
	return *found, public, err
}

// newIdentity returns a key and an application instance certificate, by Part 6, 6.2.2, as PEM.
func newIdentity() ([]byte, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	if host == "" || url.PathEscape(host) != host {
		host = "localhost"
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "Brume on " + host, Organization: []string{"Brume"}},
		URIs:     []*url.URL{{Scheme: "urn", Opaque: host + ":brume"}},
		DNSNames: []string{host},
		// The dates are fixed, since either side's clock may be unset. Older parsers cannot read a later year.
		NotBefore: time.Unix(1, 0), NotAfter: time.Date(2049, 12, 31, 0, 0, 0, 0, time.UTC),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageContentCommitment | x509.KeyUsageKeyEncipherment |
			x509.KeyUsageDataEncipherment | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	id := sha256.Sum256(key.N.Bytes())
	template.SubjectKeyId, template.AuthorityKeyId = id[:20], id[:20]
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), err
}

// readIdentity reads the options cert_file and key_file with that prefix. It returns nil if they are unset or wrong.
func readIdentity(o *connector.Options, prefix, certFile, keyFile string) *ua.Identity {
	certOption, keyOption := prefix+"cert_file", prefix+"key_file"
	if certFile == "" {
		if keyFile != "" {
			o.Fail(keyOption, "needs a %s", certOption)
		}
		return nil
	}
	own, err := readCertificate(certFile)
	if err != nil {
		o.Fail(certOption, "%w", err)
		return nil
	}
	if keyFile == "" {
		keyOption, keyFile = certOption, certFile
	}
	if own.Key, err = readKey(keyFile); err != nil {
		o.Fail(keyOption, "%w", err)
		return nil
	}
	if !own.Key.PublicKey.Equal(own.PublicKey) {
		o.Fail(keyOption, "the key in %s is not that of the certificate", keyFile)
		return nil
	}
	return &own
}

func readCertificate(file string) (own ua.Identity, err error) {
	blocks, err := readBlocks(file, "CERTIFICATE")
	if err != nil {
		return own, err
	}
	if own.Certificate, err = ua.ParseCertificate(blocks[0]); err != nil {
		return own, fmt.Errorf("cannot use %s: %w", file, err)
	}
	if parsed, err := x509.ParseCertificate(own.DER); err == nil && len(parsed.URIs) > 0 {
		own.URI = parsed.URIs[0].String()
	}
	return own, nil
}

func readKey(file string) (*rsa.PrivateKey, error) {
	blocks, err := readBlocks(file, "PRIVATE KEY")
	if err != nil {
		return nil, err
	}
	if key, err := x509.ParsePKCS1PrivateKey(blocks[0]); err == nil {
		return key, nil
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(blocks[0])
	if key, ok := parsed.(*rsa.PrivateKey); ok {
		return key, nil
	}
	return nil, fmt.Errorf("%s holds no RSA private key without a passphrase", file)
}

// readBlocks returns a DER file whole, or else its PEM blocks of that kind. There is at least one.
func readBlocks(file, kind string) (blocks [][]byte, err error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxKeyFile))
	if err != nil {
		return nil, err
	}
	const longSequence = "\x30\x82"
	if bytes.HasPrefix(content, []byte(longSequence)) {
		return [][]byte{content}, nil
	}
	for block, rest := pem.Decode(bytes.TrimPrefix(content,
		[]byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) {
			blocks = append(blocks, block.Bytes)
		}
	}
	if blocks == nil {
		return nil, fmt.Errorf("%s holds no %s, as DER or as PEM in UTF-8", file, strings.ToLower(kind))
	}
	return blocks, nil
}
