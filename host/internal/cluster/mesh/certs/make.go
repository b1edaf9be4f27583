// Package certs makes a site's certificates, and turns them into TLS settings under
// which the name on a certificate is a member's identity, whichever side dials.
//
// A folder holds ca.crt, and NAME.crt and NAME.key for a member. ca.key is needed only to add members.
//
// Dates play no part. A gateway may boot with its clock at 1970, and a certificate that
// ran out would stop a plant. A member is shut out by removing its name from the mesh.
package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/base/atomicfile"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// authority is the name of the files of the site's certificate authority.
const authority = "ca"

// CheckName checks that a member can have a certificate under this name.
func CheckName(name string) error {
	if strings.EqualFold(name, authority) {
		return fmt.Errorf("%q is the name of the site's authority; give the node another", name)
	}
	return pipeline.CheckName(name)
}

// Make gives each named member a certificate in dir, and first the site its authority if it has
// none. It never overwrites a file. It returns the names that are new, with "ca" for the authority.
func Make(dir string, names ...string) (made []string, err error) {
	for _, name := range names {
		if err := CheckName(name); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if !exists(certFile(dir, authority)) && !exists(keyFile(dir, authority)) {
		if err := issue(dir, authority, nil); err != nil {
			return nil, err
		}
		made = append(made, authority)
	}
	ca, err := tls.LoadX509KeyPair(certFile(dir, authority), keyFile(dir, authority))
	if err != nil {
		return nil, fmt.Errorf(
			"cannot use the site's authority: %w; add nodes in the folder that holds both ca.crt and ca.key", err)
	}
	for _, name := range names {
		if exists(certFile(dir, name)) || exists(keyFile(dir, name)) {
			if _, err := Load(dir, name); err != nil {
				return made, fmt.Errorf("%s has files that cannot be used, so move them away first: %w", name, err)
			}
			continue
		}
		if err := issue(dir, name, &ca); err != nil {
			return made, err
		}
		made = append(made, name)
	}
	return made, nil
}

// issue writes a key and its certificate. With no ca, they are an authority's.
func issue(dir, name string, ca *tls.Certificate) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	// The last date is how RFC 5280 says "never".
	cert := &x509.Certificate{
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		BasicConstraintsValid: true,
	}
	parent, signer := cert, crypto.PrivateKey(key)
	if ca == nil {
		cert.Subject = pkix.Name{CommonName: "Brume site " + rand.Text()[:8]}
		cert.IsCA, cert.MaxPathLenZero, cert.KeyUsage = true, true, x509.KeyUsageCertSign
	} else {
		cert.Subject = pkix.Name{CommonName: name}
		cert.KeyUsage, cert.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{
			x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth,
		}
		parent, signer = ca.Leaf, ca.PrivateKey
	}
	signed, err := x509.CreateCertificate(rand.Reader, cert, parent, key.Public(), signer)
	if err != nil {
		return err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := create(keyFile(dir, name), 0o600, &pem.Block{Type: "PRIVATE KEY", Bytes: secret}); err != nil {
		return err
	}
	return create(certFile(dir, name), 0o644, &pem.Block{Type: "CERTIFICATE", Bytes: signed})
}

func create(file string, mode fs.FileMode, block *pem.Block) error {
	return atomicfile.Create(file, pem.EncodeToMemory(block), mode)
}

func certFile(dir, name string) string { return filepath.Join(dir, name+".crt") }
func keyFile(dir, name string) string  { return filepath.Join(dir, name+".key") }

func exists(file string) bool {
	_, err := os.Lstat(file)
	return !errors.Is(err, fs.ErrNotExist)
}
