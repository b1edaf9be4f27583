package mqtt

import (
	"errors"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
)

func TestBadOptionsAreBlamed(t *testing.T) {
	h := connectortest.New(t)
	const in, out = "urls: ['tcp://localhost'], topics: [t], ", "urls: ['tcp://localhost'], topic: "
	for options, want := range map[string]string{
		"topics: [t], urls: []":                             "urls: entry 1 is not a URL",
		"topics: [t], urls: ['localhost:1883']":             "urls: entry 1 is not a URL; start it with its scheme",
		"topics: [t], urls: ['http://u:secret@localhost']":  `urls: entry 1 has the scheme "http"`,
		"topics: [t], urls: ['tcp://u:secret/x@localhost']": "urls: entry 1 is not a URL",
		"topics: [t], urls: ['tcp://u:1/secret@localhost']": "urls: entry 1 is not a URL",
		"topics: [], urls: ['tcp://localhost']":             "topics: has 0 filters",
		"topics: ['a/#/b'], urls: ['tcp://localhost']":      `topics: "a/#/b" has levels after #`,

		in + "qos: 3":                "qos: is 3",
		in + "keepalive: 0":          "keepalive: is 0",
		in + "retained: skipp":       `retained: "skipp" is not a choice; did you mean "skip"?`,
		in + "protocol_version: '4'": `protocol_version: is "4"`,
		in + "protocol_version: 3.1.1, session_expiry: 1h":      "session_expiry: needs MQTT 5",
		in + "protocol_version: 3.1.1, password: secret":        "password: needs a user",
		in + "will: {payload: gone}":                            "will.topic: is empty",
		in + "tls: {enabled: true, root_cas: secret}":           "tls.root_cas: holds no PEM certificate",
		in + "tls: {enabled: true, root_cas_file: absent}":      "tls.root_cas_file: open",
		in + "tls: {enabled: true, client_certs: [{key: bad}]}": "tls.client_certs: ",

		out + "'a/#'":               "topic: holds a wildcard",
		out + "'a/{b'":              `topic: a "{" is never closed`,
		out + "''":                  "topic: is empty",
		out + "t, max_in_flight: 0": "max_in_flight: is 0",
	} {
		var err error
		if strings.Contains(options, "topics:") {
			_, err = h.NewInput(Input(), "{"+options+"}")
		} else {
			_, err = h.NewOutput(Output(), "{"+options+"}")
		}
		if !errors.As(err, new(*connector.OptionError)) || !strings.HasPrefix(err.Error(), want) ||
			strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %s", options, err, want)
		}
	}
}

func TestFilters(t *testing.T) {
	for _, c := range []struct{ text, subscription, covers, misses string }{
		{"a/#", "a/#", "a a/ a/b/c", "b /a"},
		{"#", "#", "a /", "$SYS/a"},
		{"{m}/+", "+/+", "a/b / a/", "a a/b/c $SYS/a"},
		{"$SYS/{x}", "$SYS/+", "$SYS/a", "SYS/a"},
		{"$share/g/g/{x}", "$share/g/g/+", "g/a", "a $share/g/g/a"},
		{"$queue/a", "$queue/a", "a", "$queue/a"},
		{"a/{{id}}", "a/{id}", "a/{id}", "a/id"},
	} {
		f, err := parseFilter(c.text)
		if err != nil || f.subscription != c.subscription {
			t.Fatalf("%s subscribes to %q, %v", c.text, f.subscription, err)
		}
		for want, topics := range map[bool]string{true: c.covers, false: c.misses} {
			for topic := range strings.FieldsSeq(topics) {
				if f.matches(strings.Split(topic, "/")) != want {
					t.Errorf("%s covers %s: %v", c.text, topic, !want)
				}
			}
		}
	}
	for _, text := range []string{
		"", "a+", "a/b#", "m{x}", "{}", "{x}/{x}", "{x", "a\x00", "$share", "$share/g",
		"$share/g/", "$share//a", "$share/+/a",
	} {
		if f, err := parseFilter(text); err == nil {
			t.Errorf("%q was accepted as %q", text, f.subscription)
		}
	}
}
