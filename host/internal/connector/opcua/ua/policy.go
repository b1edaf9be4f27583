package ua

import (
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"slices"
)

// A Mode says how messages are protected.
type Mode uint32

// The modes, as numbered on the wire.
const (
	None Mode = iota + 1
	Sign
	Encrypt
)

const (
	policyPrefix = "http://opcfoundation.org/UA/SecurityPolicy#"
	nonceSize    = 32
)

// A policy is a suite of algorithms. All sign with SHA-256, and encrypt with RSA-OAEP and AES-CBC.
type policy struct {
	name string
	// aesKeySize is in bytes.
	aesKeySize int
	oaepHash   crypto.Hash
	pss        bool
	// The URIs name its asymmetric algorithms.
	signatureURI, encryptionURI string
}

const (
	rsaSHA256 = "http://www.w3.org/2001/04/xmldsig-more#rsa-sha256"
	rsaOAEP   = "http://www.w3.org/2001/04/xmlenc#rsa-oaep"
)

// policies has those that are not deprecated, the best first.
var policies = []policy{
	{
		"Aes256_Sha256_RsaPss", 32, crypto.SHA256, true,
		"http://opcfoundation.org/UA/security/rsa-pss-sha2-256",
		"http://opcfoundation.org/UA/security/rsa-oaep-sha2-256",
	},
	{"Basic256Sha256", 32, crypto.SHA1, false, rsaSHA256, rsaOAEP},
	{"Aes128_Sha256_RsaOaep", 16, crypto.SHA1, false, rsaSHA256, rsaOAEP},
}

func findPolicy(uri string) *policy {
	if i := slices.IndexFunc(policies, func(p policy) bool { return policyPrefix+p.name == uri }); i >= 0 {
		return &policies[i]
	}
	return nil
}

func (p *policy) sign(key *rsa.PrivateKey, parts ...[]byte) ([]byte, error) {
	digest := sha256.Sum256(slices.Concat(parts...))
	if p.pss {
		return rsa.SignPSS(rand.Reader, key, crypto.SHA256, digest[:],
			&rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash})
	}
	return rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
}

func (p *policy) verify(key *rsa.PublicKey, signature []byte, parts ...[]byte) bool {
	digest := sha256.Sum256(slices.Concat(parts...))
	if p.pss {
		return rsa.VerifyPSS(key, crypto.SHA256, digest[:], signature, nil) == nil
	}
	return rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signature) == nil
}

func (p *policy) plainBlock(key *rsa.PublicKey) int { return key.Size() - 2*p.oaepHash.Size() - 2 }

func (p *policy) encrypt(key *rsa.PublicKey, plain []byte) ([]byte, error) {
	return eachBlock(plain, p.plainBlock(key), func(block []byte) ([]byte, error) {
		return rsa.EncryptOAEP(p.oaepHash.New(), rand.Reader, key, block, nil)
	})
}

func eachBlock(in []byte, size int, convert func([]byte) ([]byte, error)) (out []byte, err error) {
	for block := range slices.Chunk(in, size) {
		if block, err = convert(block); err != nil {
			return nil, err
		}
		out = append(out, block...)
	}
	return out, nil
}

// asymmetric returns what protects the opening of a channel, which is encrypted in either mode.
func (p *policy) asymmetric(own *rsa.PrivateKey, server *rsa.PublicKey) (sealer, opener) {
	s := sealer{
		signatureSize: own.Size(), plainBlock: p.plainBlock(server), cipherBlock: server.Size(),
		sign:    func(signed []byte) ([]byte, error) { return p.sign(own, signed) },
		encrypt: func(plain []byte) ([]byte, error) { return p.encrypt(server, plain) },
	}
	return s, opener{
		signatureSize: server.Size(), cipherBlock: own.Size(),
		verify: func(signed, signature []byte) bool { return p.verify(server, signature, signed) },
		decrypt: func(secret []byte) ([]byte, error) {
			return eachBlock(secret, own.Size(), func(block []byte) ([]byte, error) {
				return rsa.DecryptOAEP(p.oaepHash.New(), nil, own, block, nil)
			})
		},
	}
}

// symmetric returns what protects all other messages, with the keys of Part 6, 6.7.5.
func (p *policy) symmetric(mode Mode, clientNonce, serverNonce []byte) (sealer, opener) {
	own, server := p.deriveKeys(serverNonce, clientNonce), p.deriveKeys(clientNonce, serverNonce)
	s := sealer{
		signatureSize: sha256.Size,
		sign:          func(signed []byte) ([]byte, error) { return mac(own.signing, signed), nil },
	}
	o := opener{
		signatureSize: sha256.Size,
		verify: func(signed, signature []byte) bool {
			return hmac.Equal(mac(server.signing, signed), signature)
		},
	}
	if mode == Encrypt {
		s.plainBlock, s.cipherBlock, s.encrypt = aes.BlockSize, aes.BlockSize, own.cbc(cipher.NewCBCEncrypter)
		o.cipherBlock, o.decrypt = aes.BlockSize, server.cbc(cipher.NewCBCDecrypter)
	}
	return s, o
}

type keys struct{ signing, encrypting, iv []byte }

// deriveKeys applies P_SHA256, the pseudo-random function of RFC 5246.
func (p *policy) deriveKeys(secret, seed []byte) keys {
	var stream []byte
	for a := mac(secret, seed); len(stream) < sha256.Size+p.aesKeySize+aes.BlockSize; a = mac(secret, a) {
		stream = append(stream, mac(secret, slices.Concat(a, seed))...)
	}
	r := reader{rest: stream}
	return keys{r.take(sha256.Size), r.take(p.aesKeySize), r.take(aes.BlockSize)}
}

// cbc returns a function that converts whole blocks in place.
func (k keys) cbc(direction func(cipher.Block, []byte) cipher.BlockMode) func([]byte) ([]byte, error) {
	block, err := aes.NewCipher(k.encrypting)
	return func(data []byte) ([]byte, error) {
		if err == nil {
			direction(block, k.iv).CryptBlocks(data, data)
		}
		return data, err
	}
}

func mac(key, data []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(data)
	return h.Sum(nil)
}

func newNonce() []byte {
	nonce := make([]byte, nonceSize)
	rand.Read(nonce)
	return nonce
}
