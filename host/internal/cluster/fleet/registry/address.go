package registry

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"oras.land/oras-go/v2/registry"
)

const scheme = "oci://"

// An Address names a tag in a registry.
type Address struct{ Host, Repository, Tag string }

// IsAddress reports whether an argument is meant as an Address, and not as a file.
func IsAddress(text string) bool { return strings.HasPrefix(text, scheme) }

// ParseAddress reads oci://HOST/REPO:TAG.
func ParseAddress(text string) (Address, error) {
	const example = "oci://registry.example.com/plant/press:stable"
	if strings.Contains(text, "@") { // It is not quoted, since it may hold a password.
		return Address{}, errors.New("a release's address takes neither a login nor a digest; " +
			"log in with `docker login`, and write it as " + example)
	}
	ref, err := registry.ParseReference(strings.TrimPrefix(text, scheme))
	switch {
	case err != nil || !IsAddress(text):
		return Address{}, fmt.Errorf("%q is not oci://HOST/REPO:TAG, with REPO in lower case, as in %s", text, example)
	case ref.Reference == "":
		return Address{}, fmt.Errorf("%s has no tag; add one, as in %[1]s:stable", strings.TrimSuffix(text, ":"))
	}
	return Address{ref.Registry, ref.Repository, ref.Reference}, nil
}

func (a Address) String() string { return scheme + a.Host + "/" + a.Repository + ":" + a.Tag }

func (a Address) onLoopback() bool {
	name := (&url.URL{Host: a.Host}).Hostname()
	ip, _ := netip.ParseAddr(name)
	return ip.IsLoopback() || name == "localhost"
}
