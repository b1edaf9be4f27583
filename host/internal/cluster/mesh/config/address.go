package config

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"unicode"
)

const maxAddress = 260

// CheckAddress checks an address at which other machines are to find a member.
func CheckAddress(address string) error {
	host, port, ok := split(address)
	switch {
	case !ok || port == 0:
		return fmt.Errorf(`%q is not a host and port; write it as "10.0.0.2:7400"`, address)
	case host == "" || net.ParseIP(host).IsUnspecified():
		return fmt.Errorf("%q names no machine; give the address that the other nodes reach it at", address)
	}
	return nil
}

func checkListen(address string) error {
	if _, _, ok := split(address); !ok {
		return fmt.Errorf(
			`%q is not an address to listen on; write it as "10.0.0.1:7400", or ":7400" for every interface`, address)
	}
	return nil
}

func split(address string) (host string, port uint64, ok bool) {
	host, digits, err := net.SplitHostPort(address)
	if err == nil {
		port, err = strconv.ParseUint(digits, 10, 16)
	}
	odd := func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII || r == '/' }
	return host, port, err == nil && len(address) <= maxAddress && !strings.ContainsFunc(host, odd)
}
