package bus

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/base/suggest"
)

// An Address says how to reach a device, or the line or gateway that it is on.
type Address struct {
	// RTU says that frames have a checksum, and no number by which to match an answer with its request.
	RTU bool
	// Either Host is a host:port, or Port is the path of a serial port.
	Host, Port string
	settings   settings
}

// settings are those of a serial line. RTU always has 8 data bits.
type settings struct {
	baud, stopBits int
	parity         string
}

const urlForms = `write "tcp://HOST:502", "rtu:///dev/ttyUSB0?baud=9600" or "rtu+tcp://HOST:PORT"`

// ParseURL reads an address.
func ParseURL(text string) (Address, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.User != nil || u.Fragment != "":
	case u.Scheme == "rtu" && u.Host == "" && u.Path != "":
		s, err := parseSettings(u.RawQuery)
		return Address{RTU: true, Port: u.Path, settings: s}, err
	case u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.RawQuery != "":
	case u.Scheme == "tcp", u.Scheme == "rtu+tcp":
		port := cmp.Or(u.Port(), "502")
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return Address{}, fmt.Errorf("there is no port %s; the usual one is 502", port)
		}
		return Address{RTU: u.Scheme != "tcp", Host: net.JoinHostPort(strings.ToLower(u.Hostname()), port)}, nil
	}
	return Address{}, errors.New("is not a Modbus address; " + urlForms)
}

// parseSettings has the specification's defaults.
func parseSettings(query string) (s settings, err error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return s, errors.New(`join the settings with &, as in "?baud=9600&parity=none"`)
	}
	known := []string{"baud", "parity", "stop_bits"}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, name) {
			return s, fmt.Errorf("unknown setting %q%s", name, suggest.Hint(name, known))
		}
	}
	if s.baud, err = strconv.Atoi(cmp.Or(values.Get("baud"), "19200")); err != nil || s.baud < 50 || s.baud > 12e6 {
		return s, errors.New("baud must be the line's speed, such as 9600")
	}
	s.parity = cmp.Or(strings.ToLower(values.Get("parity")), "even")
	if !slices.Contains([]string{"even", "odd", "none"}, s.parity) {
		return s, errors.New("parity must be even, odd or none")
	}
	switch bits := values.Get("stop_bits"); {
	case bits == "2", bits == "" && s.parity == "none":
		s.stopBits = 2
	case bits == "1", bits == "":
		s.stopBits = 1
	default:
		return s, errors.New("stop_bits must be 1 or 2")
	}
	return s, nil
}

func (a Address) String() string { return cmp.Or(a.Host, a.Port) }

func (s settings) String() string {
	return fmt.Sprintf("baud=%d&parity=%s&stop_bits=%d", s.baud, s.parity, s.stopBits)
}

// sending returns how long n bytes take on the line, or 0 if that is not known.
func (s settings) sending(n int) time.Duration {
	const bitsPerByte = 11
	if s.baud == 0 {
		return 0
	}
	return time.Duration(n) * bitsPerByte * time.Second / time.Duration(s.baud)
}

// gap is the silence that must come before a frame: three and a half bytes, and no less than 1.75 ms.
func (s settings) gap() time.Duration { return max(s.sending(7)/2, 1750*time.Microsecond) }
