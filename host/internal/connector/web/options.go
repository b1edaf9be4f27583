package web

import (
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/brume-edge/brume/host/internal/connector"
)

// The messages here quote no value, since it may be a secret.

const notPerRecord = "it cannot depend on the record, since a request carries many; " +
	"use an output for each value, or http_client"

// readURL never returns nil.
func readURL(o *connector.Options) *url.URL {
	text := strings.TrimSpace(o.Text("url"))
	switch u, err := url.Parse(text); {
	case strings.Contains(text, "${!"):
		o.Fail("url", notPerRecord)
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		o.Fail("url", "write an address such as https://example.com, with any password in the option password")
	default:
		return u
	}
	return &url.URL{}
}

func readHeaders(o *connector.Options) http.Header {
	header := http.Header{"User-Agent": {"brume"}}
	for name, value := range connector.Read(o, o.Conf.FieldStringMap, "headers") {
		option, value := "headers."+name, strings.TrimSpace(value)
		switch canonical := http.CanonicalHeaderKey(name); {
		case !httpguts.ValidHeaderFieldName(name):
			o.Fail(option, "this is no header's name; use letters, digits and hyphens")
		case canonical == keyHeader, canonical == "Content-Length":
			o.Fail(option, "Brume sets this header for each request; remove it")
		case canonical == "Content-Encoding":
			o.Fail(option, "set the option compression instead")
		case strings.Contains(value, "${!"):
			o.Fail(option, notPerRecord)
		}
		checkHeaderValue(o, option, value)
		header.Set(name, value)
	}
	return header
}

func checkHeaderValue(o *connector.Options, option, value string) {
	if !httpguts.ValidHeaderFieldValue(value) {
		o.Fail(option, "a header cannot hold a line break or another control character; remove it")
	}
}
