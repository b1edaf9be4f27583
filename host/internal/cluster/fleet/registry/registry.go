// Package registry reads and writes one tag of an OCI registry.
package registry

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/brume-edge/brume/host/internal/cluster/fleet/release"
)

const (
	// stallTimeout ends a request on which nothing moves. A download that is merely slow may take any time.
	stallTimeout = 30 * time.Second
	// manifestTimeout ends a request for a manifest, however it goes.
	manifestTimeout = 2 * time.Minute
)

// ErrNoRelease says that the registry has nothing at the tag.
var ErrNoRelease = errors.New("the registry has no such tag; check the address, or publish a release with `brume push`")

// A Client talks to the repository of one Address. One goroutine uses it.
type Client struct {
	Address
	repo *remote.Repository
	http *http.Client
	// schemeKnown is set once it is known whether the registry speaks TLS.
	schemeKnown bool
	// last is the manifest that Manifest has last returned.
	last []byte
}

// New does not connect.
func New(a Address) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext, transport.TLSHandshakeTimeout, transport.IdleConnTimeout = dial, 0, stallTimeout/2
	c := &Client{Address: a, http: &http.Client{Transport: transport}, schemeKnown: !a.onLoopback()}
	c.repo = &remote.Repository{
		Reference:        registry.Reference{Registry: a.Host, Repository: a.Repository},
		MaxMetadataBytes: release.MaxManifest,
		Client: &auth.Client{
			Client: c.http, Credential: login, Cache: auth.NewCache(), Header: http.Header{"User-Agent": {"brume"}},
		},
	}
	return c
}

// Close ends the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: stallTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn}, nil
}

// A watchedConn fails once nothing has moved, either way, for stallTimeout.
type watchedConn struct{ net.Conn }

func (c watchedConn) Read(b []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // It fails only once closed.
	return c.Conn.Read(b)
}

func (c watchedConn) Write(b []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Write(b)
}

// findScheme lets a registry on loopback do without TLS. One that wants it answers a plain request with status 400.
func (c *Client) findScheme(ctx context.Context) error {
	if c.schemeKnown {
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.Host+"/v2/", nil)
	if err != nil {
		return err
	}
	response, err := c.http.Transport.RoundTrip(request)
	if err != nil {
		return err
	}
	c.schemeKnown, c.repo.PlainHTTP = true, response.StatusCode != http.StatusBadRequest
	return response.Body.Close()
}

// Manifest returns what is at the tag, unchecked. While that stays the same, only its digest is asked for.
func (c *Client) Manifest(ctx context.Context) (_ []byte, err error) {
	defer func() { err = c.explain(err) }()
	ctx, cancel := context.WithTimeout(ctx, manifestTimeout)
	defer cancel()
	if err := c.findScheme(ctx); err != nil {
		return nil, err
	}
	if c.last != nil {
		if now, err := c.repo.Resolve(ctx, c.Tag); err == nil && now.Digest == digest.FromBytes(c.last) {
			return c.last, nil
		}
	}
	described, body, err := c.repo.FetchReference(ctx, c.Tag)
	if errors.Is(err, errdef.ErrNotFound) {
		return nil, ErrNoRelease
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	if described.Size > release.MaxManifest {
		return nil, errors.New("the tag's manifest is too large to be a release")
	}
	c.last, err = content.ReadAll(body, described)
	return c.last, err
}

// Layer returns a blob, checked against its digest.
func (c *Client) Layer(ctx context.Context, blob release.Blob) ([]byte, error) {
	err := c.findScheme(ctx)
	if err != nil {
		return nil, c.explain(err)
	}
	data, err := content.FetchAll(ctx, c.repo.Blobs(), oci.Descriptor{Digest: blob.Digest, Size: blob.Size})
	return data, c.explain(err)
}

// Push sends the blobs that the registry lacks, and then moves the tag. It returns how many bytes of blobs it has sent.
func (c *Client) Push(ctx context.Context, manifest []byte, blobs release.Blobs) (sent int64, err error) {
	defer func() { err = c.explain(err) }()
	if err := c.findScheme(ctx); err != nil {
		return 0, err
	}
	for _, data := range blobs {
		blob := content.NewDescriptorFromBytes("", data)
		has, err := c.repo.Blobs().Exists(ctx, blob)
		if err == nil && !has {
			sent, err = sent+blob.Size, c.repo.Blobs().Push(ctx, blob, bytes.NewReader(data))
		}
		if err != nil {
			return 0, err
		}
	}
	described := content.NewDescriptorFromBytes(oci.MediaTypeImageManifest, manifest)
	return sent, c.repo.PushReference(ctx, described, bytes.NewReader(manifest), c.Tag)
}

// explain says what to do about an error. It leaves out URLs, since those that a registry redirects to hold secrets.
func (c *Client) explain(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	var answer *errcode.ErrorResponse
	switch {
	case errors.Is(err, auth.ErrBasicCredentialNotFound), errors.As(err, &answer) &&
		(answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden):
		return fmt.Errorf("%s wants a login that may use %s; run `docker login %[1]s`, which writes it to %[3]s",
			c.Host, c.Repository, configPath())
	case answer != nil && len(answer.Errors) > 0:
		return fmt.Errorf("%s answers with status %d: %.300s", c.Host, answer.StatusCode, answer.Errors.Error())
	case answer != nil:
		return fmt.Errorf("%s answers with status %d", c.Host, answer.StatusCode)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s has no TLS, which a registry needs unless it is on loopback", c.Host)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("%w; check the clock, or name the authority's PEM file in $SSL_CERT_FILE", err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("%s has been silent for %s", c.Host, stallTimeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the connection to %s was cut", c.Host)
	}
	return err
}
