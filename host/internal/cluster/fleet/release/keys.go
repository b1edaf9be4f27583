package release

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// purpose is signed ahead of a statement, so that nothing else that a key has signed can pass for one.
const purpose = "brume release\n"

const maxKeyFile = 1 << 20

const makeKey = "make one with `openssl genpkey -algorithm ed25519 -out release.pem`"

// A Key signs releases.
type Key struct{ signer crypto.Signer }

// Keys are the public keys whose releases are trusted.
type Keys []crypto.PublicKey

// ReadKey reads a private key, Ed25519 or P-256, from a PEM file.
func ReadKey(path string) (Key, error) {
	blocks, err := readPEM(path)
	if err != nil {
		return Key{}, err
	}
	i := slices.IndexFunc(blocks, isPrivate)
	if i < 0 {
		return Key{}, fmt.Errorf("%s has no private key in PEM form; give the one that gateways trust, or %s",
			path, makeKey)
	}
	var parsed any
	switch block := blocks[i]; {
	case block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "":
		return Key{}, fmt.Errorf("%s has a passphrase; let openssl ask for it, with --key <(openssl pkey -in %[1]s)",
			path)
	case block.Type == "EC PRIVATE KEY":
		parsed, err = x509.ParseECPrivateKey(block.Bytes)
	default:
		parsed, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	signer, ok := parsed.(crypto.Signer)
	if err != nil || !ok || !supported(signer.Public()) {
		return Key{}, fmt.Errorf("%s is not an Ed25519 or P-256 key as openssl writes them; %s", path, makeKey)
	}
	return Key{signer}, nil
}

// ReadKeys reads all of the public keys in some PEM files.
func ReadKeys(paths ...string) (keys Keys, _ error) {
	const makePublic = "`openssl pkey -in release.pem -pubout -out release.pub`"
	for _, path := range paths {
		blocks, err := readPEM(path)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(blocks, isPrivate) {
			return nil, fmt.Errorf("%s is a private key, which must stay off gateways; give its public half, from %s",
				path, makePublic)
		}
		if len(blocks) == 0 {
			return nil, fmt.Errorf("%s has no public key in PEM form; make one with %s", path, makePublic)
		}
		for i, block := range blocks {
			key, err := x509.ParsePKIXPublicKey(block.Bytes)
			if err != nil || !supported(key) {
				return nil, fmt.Errorf("%s: key %d is not an Ed25519 or P-256 public key as %s writes them",
					path, i+1, makePublic)
			}
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// readPEM allows for what Windows does to text, such as UTF-16, and for a key that was pasted with an indent.
func readPEM(path string) (blocks []*pem.Block, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxKeyFile), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	text = regexp.MustCompile(`[ \t]*[\r\n\x{feff}]+[ \t]*`).ReplaceAll(append([]byte("\n"), text...), []byte("\n"))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	return blocks, nil
}

func isPrivate(block *pem.Block) bool { return strings.HasSuffix(block.Type, "PRIVATE KEY") }

func supported(key crypto.PublicKey) bool {
	if key, ok := key.(*ecdsa.PublicKey); ok {
		return key.Curve == elliptic.P256()
	}
	_, ok := key.(ed25519.PublicKey)
	return ok
}

// Public returns the keys that trust this one alone.
func (k Key) Public() Keys { return Keys{k.signer.Public()} }

func (k Key) sign(statement []byte) ([]byte, error) {
	hash := crypto.SHA256
	if _, ok := k.signer.(ed25519.PrivateKey); ok {
		hash = 0 // It hashes the message itself.
	}
	return crypto.SignMessage(k.signer, rand.Reader, append([]byte(purpose), statement...), hash)
}

// Signed reports whether one of the keys has signed a release.
func (keys Keys) Signed(r *Release) bool {
	message := append([]byte(purpose), r.signed...)
	return slices.ContainsFunc(keys, func(key crypto.PublicKey) bool {
		if key, ok := key.(*ecdsa.PublicKey); ok {
			sum := sha256.Sum256(message)
			return ecdsa.VerifyASN1(key, sum[:], r.signature)
		}
		return ed25519.Verify(key.(ed25519.PublicKey), message, r.signature)
	})
}
