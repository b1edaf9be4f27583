package opcua

import (
	"crypto/sha1" //nolint:gosec // It is only shown, since most servers show no other.
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/opcua/ua"
)

// trust has the fingerprints of the certificates that a server may have. Their names and dates are not checked:
// a controller's clock and address are often wrong, and the user has named the very certificate.
type trust struct {
	fingerprints []string
	spell        spelling
}

func fingerprint(c ua.Certificate) string { return fmt.Sprintf("%x", sha256.Sum256(c.DER)) }
func thumbprint(c ua.Certificate) string  { return fmt.Sprintf("%X", sha1.Sum(c.DER)) } //nolint:gosec // As above.

func readTrust(o *connector.Options, fingerprints []string, file string, spell spelling) trust {
	t := trust{spell: spell}
	for i, written := range fingerprints {
		digits := strings.NewReplacer("sha256:", "", ":", "", " ", "").Replace(strings.ToLower(written))
		if sum, err := hex.DecodeString(digits); err != nil || len(sum) != sha256.Size {
			o.Fail(fmt.Sprint("trust.", i), "must be a SHA-256 fingerprint, of 64 hexadecimal digits; "+
				"leave it out, and Brume shows the server's")
		}
		t.fingerprints = append(t.fingerprints, digits)
	}
	if file == "" {
		return t
	}
	blocks, err := readBlocks(file, "CERTIFICATE")
	if err != nil {
		o.Fail("trust_file", "%w", err)
	}
	for _, der := range blocks {
		c, err := ua.ParseCertificate(der)
		if err != nil {
			o.Fail("trust_file", "cannot use %s: %w", file, err)
		}
		t.fingerprints = append(t.fingerprints, fingerprint(c))
	}
	return t
}

func (t trust) check(server ua.Certificate) error {
	if slices.Contains(t.fingerprints, fingerprint(server)) {
		return nil
	}
	problem := "is not trusted yet"
	if len(t.fingerprints) > 0 {
		problem = "is not a trusted one: it has changed, or another machine answers"
	}
	return fmt.Errorf("the server's certificate %s; if the server itself shows the SHA-1 thumbprint %s, "+
		"trust it by its fingerprint with %s", problem, thumbprint(server), t.spell("trust", fingerprint(server)))
}
