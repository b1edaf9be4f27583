package split

import (
	"errors"
	"regexp"
	"strings"
)

// DefaultVia is the broker between the parts when none is named.
const DefaultVia = "mqtt://localhost:1883"

var (
	brokerURL = regexp.MustCompile(`^(kafka|mqtts?|tcp|ssl|wss?)://[\w.:\[\]-]+(,[\w.:\[\]-]+)*(/[\w./-]*)?$`)
	loopback  = regexp.MustCompile(`://(localhost|127\.[\d.]+|\[::1\])([:,/]|$)`)
)

// A Broker is the URL that the channels use unless a variable names another. It holds no credentials.
type Broker struct{ url string }

// ParseBroker checks a URL. Its error never repeats the URL, which may hold a password.
func ParseBroker(url string) (Broker, error) {
	switch {
	case strings.ContainsAny(url, "@?"):
		return Broker{}, errors.New("credentials would be written into the parts; " +
			"leave them out, and set BRUME_VIA_USER and BRUME_VIA_PASSWORD where the parts run")
	case !brokerURL.MatchString(url):
		return Broker{}, errors.New("expected kafka://HOST:PORT or mqtt://HOST:PORT (or mqtts, tcp, ssl, ws, wss)")
	}
	return Broker{url}, nil
}

// options are those that both ends of a channel have.
func (b Broker) options(channel string) table {
	variable := func(suffix, fallback string) string { return "${BRUME_VIA" + suffix + ":-" + fallback + "}" }
	return table{
		{"url", variable("", b.url)},
		{"name", channel},
		{"user", variable("_USER", "")},
		{"password", variable("_PASSWORD", "")},
		{"sasl_mechanism", variable("_SASL", "")},
		{"tls", table{{"enabled", variable("_TLS", "false")}, {"root_cas_file", variable("_CA_FILE", "")}}},
	}
}
