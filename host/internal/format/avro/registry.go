package avro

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

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// Bounds on talking to a registry.
const (
	requestTimeout = 15 * time.Second
	maxResponse    = 4 * maxSchemaSize
	maxReferences  = 64
)

// codeSchemaNotFound is the registry's code for an unknown id. A bare 404 may come from a proxy or a wrong URL.
const codeSchemaNotFound = 40403

// A registry is a client of a Confluent schema registry.
type registry struct {
	client *sr.Client
	// address is the URL without its credentials.
	address  string
	cache    diskCache
	maxDepth int
}

// An unusableError is an answer from the registry that asking again will not change.
type unusableError struct{ error }

// newRegistry returns nil if the format names no registry.
func newRegistry(format record.Format, cacheDir string) (*registry, error) {
	option := func(name string) string { return format.Text("schema_registry." + name) }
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
	return &registry{client, address, newDiskCache(cacheDir, address), format.MaxDepth}, nil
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

var errUnavailable = errors.New("is unavailable")

// explain turns an error from the client into one that says what to do.
func (r *registry) explain(err error) error {
	response, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return fmt.Errorf("schema registry %s %w: %w", r.address, errUnavailable, err)
	}
	if response.StatusCode >= http.StatusInternalServerError {
		return fmt.Errorf("schema registry %s %w: it answers %d %.300q",
			r.address, errUnavailable, response.StatusCode, response.Error())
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

// byID asks for a schema.
func (r *registry) byID(ctx context.Context, id uint32) (*Schema, error) {
	var found sr.Schema
	// SchemaByID takes an int, which on 32 bits cannot hold every id.
	err := r.client.Do(ctx, http.MethodGet, fmt.Sprintf("/schemas/ids/%d", id), nil, &found)
	if response, ok := errors.AsType[*sr.ResponseError](err); ok && response.ErrorCode == codeSchemaNotFound {
		return nil, unusableError{fmt.Errorf("schema registry %s has no schema with id %d", r.address, id)}
	} else if err != nil {
		return nil, r.explain(err)
	}
	return r.compile(ctx, id, found)
}

// latest asks for the newest schema of a subject.
func (r *registry) latest(ctx context.Context, subject string) (*Schema, uint32, error) {
	found, err := r.client.SchemaByVersion(ctx, subject, -1)
	if err != nil {
		return nil, 0, fmt.Errorf("finding subject %q: %w", subject, r.explain(err))
	}
	s, err := r.compile(ctx, uint32(found.ID), found.Schema)
	return s, uint32(found.ID), err
}

// register returns a schema's id. It looks first, since many accounts may only read.
func (r *registry) register(ctx context.Context, subject string, s *Schema) (uint32, error) {
	found, err := r.client.LookupSchema(ctx, subject, sr.Schema{Schema: s.text})
	if _, answered := errors.AsType[*sr.ResponseError](err); answered {
		found.ID, err = r.client.RegisterSchema(ctx, subject, sr.Schema{Schema: s.text}, -1, -1)
	}
	if err != nil {
		return 0, fmt.Errorf("registering the schema under subject %q: %w", subject, r.explain(err))
	}
	return uint32(found.ID), nil
}

func (r *registry) compile(ctx context.Context, id uint32, found sr.Schema) (*Schema, error) {
	unusable := func(err error) error {
		return unusableError{fmt.Errorf("schema %d in registry %s: %w", id, r.address, err)}
	}
	if found.Type != sr.TypeAvro {
		return nil, unusable(fmt.Errorf("it is %s, not Avro", found.Type))
	}
	texts, err := r.gather(ctx, found, map[sr.SchemaReference]bool{})
	if errors.Is(err, errReferences) {
		return nil, unusable(err)
	} else if err != nil {
		return nil, err
	}
	text, err := merge(texts)
	if err != nil {
		return nil, unusable(err)
	}
	s, err := Parse(text, r.maxDepth)
	if err != nil {
		return nil, unusable(err)
	}
	return s, nil
}

var errReferences = fmt.Errorf("it refers to more than %d others", maxReferences)

// gather returns the texts of the schemas that s refers to, each after those that it needs, and then that of s.
func (r *registry) gather(
	ctx context.Context, s sr.Schema, seen map[sr.SchemaReference]bool,
) (texts []string, _ error) {
	for _, ref := range s.References {
		if ref.Name = ""; seen[ref] {
			continue
		}
		if seen[ref] = true; len(seen) > maxReferences {
			return nil, errReferences
		}
		found, err := r.client.SchemaByVersion(ctx, ref.Subject, ref.Version)
		if err != nil {
			return nil, r.explain(err)
		}
		more, err := r.gather(ctx, found.Schema, seen)
		if err != nil {
			return nil, err
		}
		texts = append(texts, more...)
	}
	return append(texts, s.Schema), nil
}

// merge writes the last schema with the definitions that it takes from the others.
func merge(texts []string) (string, error) {
	if len(texts) == 1 {
		return texts[0], nil
	}
	var cache avro.SchemaCache
	var last *avro.Schema
	for _, text := range texts {
		var err error
		if last, err = cache.Parse(text, laxNames); err != nil {
			return "", err
		}
	}
	whole, err := last.Root().Schema(laxNames)
	if err != nil {
		return "", err
	}
	return whole.String(), nil
}
