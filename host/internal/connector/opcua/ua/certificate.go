package ua

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
)

// A Certificate is a server's, a client's or a user's.
type Certificate struct {
	DER       []byte
	PublicKey *rsa.PublicKey
}

// ParseCertificate reads the first certificate of a chain. It looks only at the key, since package x509 refuses
// blemishes that controllers' certificates often have, such as a negative serial number.
func ParseCertificate(chain []byte) (Certificate, error) {
	var parsed struct {
		Signed struct {
			Version                                           int `asn1:"optional,explicit,tag:0"`
			Serial, Algorithm, Issuer, Validity, Subject, Key asn1.RawValue
		}
	}
	rest, err := asn1.Unmarshal(chain, &parsed)
	if err != nil {
		return Certificate{}, errors.New("it is no X.509 certificate")
	}
	public, _ := x509.ParsePKIXPublicKey(parsed.Signed.Key.FullBytes)
	key, ok := public.(*rsa.PublicKey)
	if !ok {
		return Certificate{}, errors.New("its key is not RSA")
	}
	if bits := key.Size() * 8; bits < 2048 || bits > 4096 {
		return Certificate{}, fmt.Errorf("its key has %d bits, and must have 2048 to 4096", bits)
	}
	return Certificate{chain[:len(chain)-len(rest)], key}, nil
}

// An Identity is a certificate with its private key.
type Identity struct {
	Certificate
	Key *rsa.PrivateKey
	// URI names the application. A client's must be the one in its certificate.
	URI string
}
