// Package registry is the client of a Confluent schema registry, for the formats that use one.
package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
)

// Bounds on talking to a registry.
const (
	requestTimeout = 15 * time.Second
	maxResponse    = 4 << 20
	maxReferences  = 64
)

// codeSchemaNotFound is the registry's code for an unknown id. A bare 404 may come from a proxy or a wrong URL.
const codeSchemaNotFound = 40403

// Option is the table that names a registry.
var Option = format.Option{
	Name: "schema_registry", Kind: format.Table,
	Help: "Avro and Protobuf: a Confluent schema registry.", Fields: []format.Option{
		{Name: "url", Required: true, Help: "The registry's address."},
		{Name: "username", Help: "The user, for basic authentication."},
		{Name: "password", Help: "That user's password."},
		{Name: "root_cas_file", Kind: format.Path, Help: "The certificates to trust in place of the system's."},
		{Name: "subject", Help: "Where an output registers its schema, or finds it."},
	},
}

// A Language is one format's kind of schema, which compiles to an S.
type Language[S any] struct {
	Name string
	Type sr.SchemaType
	// Join makes one text of a schema, which is the last part, and of those that it refers to.
	Join func([]Part) (string, error)
	// Parse compiles such a text.
	Parse func(text string) (S, error)
}

// A Part is a schema as the registry holds it. It comes after the parts that it imports by Name.
type Part struct {
	Name, Text string
	Imports    []string
}

// A Client serves one goroutine.
type Client[S any] struct {
	language Language[S]
	client   *sr.Client
	// address is the URL without its credentials.
	address string
	cache   diskCache
	known   map[uint32]answer[S]
}

// An unusableError is an answer from the registry that asking again will not change.
type unusableError struct{ error }

// New returns nil if f names no registry. It uses no network.
func New[S any](language Language[S], f record.Format, cacheDir string) (*Client[S], error) {
	option := func(name string) string { return f.Text("schema_registry." + name) }
	if option("url") == "" {
		return nil, nil
	}
	u, err := url.Parse(option("url"))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the schema registry's url must look like https://host:8081")
	}
	username, password := option("username"), option("password")
	if u.User != nil && username == "" {
		username = u.User.Username()
		password, _ = u.User.Password()
	}
	u.User = nil
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if roots := option("root_cas_file"); roots != "" {
		pem, err := os.ReadFile(roots)
		if err != nil {
			return nil, fmt.Errorf("the schema registry's certificates: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", roots)
		}
	}
	address := strings.TrimSuffix(u.String(), "/")
	opts := []sr.ClientOpt{
		sr.URLs(address), sr.UserAgent("brume"),
		sr.HTTPClient(&http.Client{Timeout: requestTimeout, Transport: bounded{transport}}),
	}
	if username != "" {
		opts = append(opts, sr.BasicAuth(username, password))
	}
	client, err := sr.NewClient(opts...)
	if err != nil {
		return nil, err
	}
	cache := newDiskCache(cacheDir, strings.ToLower(language.Name), address)
	return &Client[S]{language, client, address, cache, map[uint32]answer[S]{}}, nil
}

// bounded cuts responses short, since the client reads them whole.
type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.RoundTripper.RoundTrip(req)
	if err == nil {
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(resp.Body, maxResponse), resp.Body}
	}
	return resp, err
}

// ErrUnavailable marks the errors of a registry that is down.
var ErrUnavailable = errors.New("is unavailable")

// explain turns an error from the client into one that says what to do.
func (r *Client[S]) explain(err error) error {
	response, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return fmt.Errorf("schema registry %s %w: %w", r.address, ErrUnavailable, err)
	}
	if response.StatusCode >= http.StatusInternalServerError {
		return fmt.Errorf("schema registry %s %w: it answers %d %.300q",
			r.address, ErrUnavailable, response.StatusCode, response.Error())
	}
	var advice string
	switch response.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		advice = "; check its username and password"
	case http.StatusNotFound:
		advice = "; check its url and subject"
	}
	return fmt.Errorf("schema registry %s answers %d %.300q%s",
		r.address, response.StatusCode, response.Error(), advice)
}

// join returns a schema as one text, with all that it refers to, and compiled.
func (r *Client[S]) join(ctx context.Context, id uint32, found sr.Schema) (text string, s S, err error) {
	unusable := func(err error) error {
		return unusableError{fmt.Errorf("schema %d in registry %s: %w", id, r.address, err)}
	}
	if found.Type != r.language.Type {
		return "", s, unusable(fmt.Errorf("it is %s, not %s", found.Type, r.language.Name))
	}
	parts, err := r.gather(ctx, "", found, map[sr.SchemaReference]bool{})
	if err != nil && !errors.Is(err, errReferences) {
		return "", s, err
	}
	if err == nil {
		text, err = r.language.Join(parts)
	}
	if err == nil {
		s, err = r.language.Parse(text)
	}
	if err != nil {
		return "", s, unusable(err)
	}
	return text, s, nil
}

var errReferences = fmt.Errorf("it refers to more than %d others", maxReferences)

// gather returns the schemas that s refers to, each after those that it needs, and then s.
func (r *Client[S]) gather(
	ctx context.Context, name string, s sr.Schema, seen map[sr.SchemaReference]bool,
) (parts []Part, _ error) {
	for _, ref := range s.References {
		place := sr.SchemaReference{Subject: ref.Subject, Version: ref.Version}
		if seen[place] {
			continue
		}
		if seen[place] = true; len(seen) > maxReferences {
			return nil, errReferences
		}
		found, err := r.client.SchemaByVersion(ctx, ref.Subject, ref.Version)
		if err != nil {
			return nil, r.explain(err)
		}
		more, err := r.gather(ctx, ref.Name, found.Schema, seen)
		if err != nil {
			return nil, err
		}
		parts = append(parts, more...)
	}
	return append(parts, Part{Name: name, Text: s.Schema}), nil
}
