package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const (
	quickTimeout = 20 * time.Second
	slowTimeout  = 10 * time.Minute
	// maxAnswer bounds an answer that is read whole, and maxError one that reports a failure.
	maxAnswer = 64 << 20
	maxError  = 64 << 10
)

// Options say how to reach a host.
type Options struct {
	// URL is http://HOST:PORT or https://HOST:PORT, and may end in a path.
	URL string
	// Token may be empty for an engine that needs none.
	Token string
	// CAFile names a PEM file with the authorities to trust, in place of the system's.
	CAFile string
	// Timeout limits each call. The default is 20 seconds, and 10 minutes for Swap, Reload, Savepoint,
	// AddMember and RemoveMember.
	Timeout time.Duration
}

// A Client calls one host. It is safe for concurrent use. When the host
// answers with a failure, the error is an *Error.
type Client struct {
	url, token  string
	quick, slow time.Duration
	http        *http.Client
}

// New returns a Client. It does not connect.
func New(o Options) (*Client, error) {
	// These errors don't repeat the URL, which may hold a secret.
	switch u, err := url.Parse(o.URL); {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return nil, errors.New("the URL must be like http://127.0.0.1:8080 or https://HOST:PORT")
	case u.User != nil || strings.ContainsAny(o.URL, "?#"):
		return nil, errors.New("the URL may have no user, password, query or fragment; " +
			"the token is given apart from it")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: quickTimeout}
	if o.CAFile != "" {
		pem, err := os.ReadFile(o.CAFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", o.CAFile)
		}
	}
	return &Client{
		url: strings.TrimRight(o.URL, "/"), token: strings.TrimSpace(o.Token),
		quick: cmp.Or(o.Timeout, quickTimeout), slow: cmp.Or(o.Timeout, slowTimeout),
		// A redirect could lead the token anywhere.
		http: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error {
			return http.ErrUseLastResponse
		}},
	}, nil
}

// A request is one call. Its path is escaped already.
type request struct {
	method, path string
	body         []byte
	contentType  string
	// slow gives it the longer of the default timeouts.
	slow bool
}

// open returns the body of a successful answer.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, c.url+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	answer, err := c.http.Do(req)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("cannot reach %s: %w", c.url, errors.Unwrap(err)))
	}
	if answer.StatusCode/100 == 2 {
		return answer.Body, nil
	}
	defer answer.Body.Close()
	return nil, c.failure(answer)
}

func (c *Client) failure(answer *http.Response) *Error {
	status := answer.StatusCode
	if status/100 == 3 {
		return &Error{
			Status:  status,
			Message: c.url + " answers with a redirect, which is never followed; give the URL that it leads to",
		}
	}
	var body struct {
		Error
		Flink json.RawMessage `json:"errors"`
	}
	_ = json.NewDecoder(io.LimitReader(answer.Body, maxError)).Decode(&body) // Without a reason, the status must do.
	body.Status = status
	body.Message = cmp.Or(body.Message, flinkReason(body.Flink),
		fmt.Sprintf("%s answers %d %s", c.url, status, http.StatusText(status)))
	return &body.Error
}

func (c *Client) silentFor(d time.Duration) error {
	return fmt.Errorf("%s did not answer within %s: %w", c.url, d, context.DeadlineExceeded)
}

// fetch makes a call and reads its answer, all within the timeout.
func (c *Client) fetch(ctx context.Context, r request, read func(io.Reader) error) error {
	timeout := c.quick
	if r.slow {
		timeout = c.slow
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, c.silentFor(timeout))
	defer cancel()
	body, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := read(body); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// call is fetch for an answer in JSON.
func call[T any](ctx context.Context, c *Client, r request) (result T, err error) {
	err = c.fetch(ctx, r, func(body io.Reader) error {
		if err := json.NewDecoder(io.LimitReader(body, maxAnswer)).Decode(&result); err != nil {
			return fmt.Errorf("%s gave an answer that is not the API's: %w", c.url, err)
		}
		return nil
	})
	return result, err
}
