package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
)

// The values of the option compression.
const (
	Plain = "none"
	Gzip  = "gzip"
)

// maxPatience is how many times its timeout a request may take, after those before it ran out of time.
const maxPatience = 16

// ClientFields are the options that NewClient reads, besides url and token. compression is that option's default.
func ClientFields(compression string) []*service.ConfigField {
	return []*service.ConfigField{
		service.NewStringField("username").Default("").Description("The user, for basic authentication."),
		service.NewStringField("password").Default("").Secret().Description("That user's password."),
		service.NewStringMapField("headers").Default(map[string]any{}).Description("More headers for each request."),
		service.NewStringEnumField("compression", Plain, Gzip).Default(compression).
			Description("How a request's body is compressed."),
		service.NewDurationField("timeout").Default("30s").
			Description("How long a request may take. While requests run out of time, it doubles, up to 16 times " +
				"this, so that a large batch gets through a slow link."),
		connector.TLSField(),
	}
}

// A Client sends bodies to one URL. It serves one goroutine.
type Client struct {
	// Method, URL and Header may be changed before the first request.
	Method string
	URL    *url.URL
	Header http.Header

	env  connector.Env
	http http.Client
	// patience is the next request's time limit, which is timeout unless the link has proved slow.
	timeout, patience time.Duration
	compress          bool
	zipper            *gzip.Writer
}

// NewClient reads the options url and token, and ClientFields. scheme goes before the token in Authorization.
func NewClient(o *connector.Options, env connector.Env, scheme string) *Client {
	c := &Client{
		Method: http.MethodPost, URL: readURL(o), Header: readHeaders(o), env: env,
		timeout: o.Duration("timeout"), compress: o.Text("compression") == Gzip,
	}
	c.patience = c.timeout
	if c.compress {
		c.Header.Set("Content-Encoding", Gzip)
	}
	c.readLogin(o, scheme)
	config, err := env.TLS(o.Conf)
	if err != nil {
		o.Fail(err.Option, "%w", err.Err)
	} else if config != nil && c.URL.Scheme == "http" {
		o.Fail("url", "tls is set, but an http:// address is not encrypted; write https://")
	}
	c.http = http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: 90 * time.Second,
			MaxResponseHeaderBytes: maxAnswer,
		},
		// A redirect can be followed without the body, and would then pass for a delivery.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c
}

// readLogin turns whichever way of logging in is set into the header Authorization.
func (c *Client) readLogin(o *connector.Options, scheme string) {
	login := func(option, value string) {
		if c.Header.Get("Authorization") != "" {
			o.Fail(option, "there are two logins; keep one of token, username, a user in url, "+
				"and Authorization in headers")
		}
		checkHeaderValue(o, option, value)
		c.Header.Set("Authorization", value)
	}
	basic := func(user, password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
	}
	if user := c.URL.User; user != nil {
		password, _ := user.Password()
		login("url", basic(user.Username(), password))
		c.URL.User = nil
	}
	if user, password := o.Text("username"), o.Text("password"); user != "" {
		login("username", basic(user, password))
	} else if password != "" {
		o.Fail("password", "set username too")
	}
	if token := strings.TrimSpace(o.Text("token")); token != "" {
		login("token", scheme+" "+strings.TrimPrefix(token, scheme+" "))
	}
}

// server names the other end in messages. It leaves out the path, which is the secret of many a webhook.
func (c *Client) server() string { return c.URL.Scheme + "://" + c.URL.Host }

// redact also hides the login as it is sent, since some servers quote it in their answer.
func (c *Client) redact(text string) string {
	if _, secret, _ := strings.Cut(c.Header.Get("Authorization"), " "); len(secret) >= 4 {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return c.env.Redact(text)
}

// post returns nil for a status of 2xx, and a *statusError for any other.
func (c *Client) post(ctx context.Context, r Request) error {
	timed, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	request, err := c.newRequest(timed, r)
	if err != nil {
		return c.env.Redacted(err)
	}
	started := time.Now()
	response, err := c.http.Do(request)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return ctx.Err()
	case timed.Err() != nil:
		err = fmt.Errorf("%s did not answer within %v", c.server(), c.patience)
		c.patience = min(2*c.patience, maxPatience*c.timeout)
		return err
	default:
		// What is unwrapped has the whole URL.
		return c.env.Redacted(fmt.Errorf("cannot reach %s: %w", c.server(), cmp.Or(errors.Unwrap(err), err)))
	}
	defer response.Body.Close()
	if time.Since(started) < c.timeout {
		c.patience = c.timeout
	}
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // The status counts, even if the rest is cut off.
	if response.StatusCode/100 == 2 {
		return nil
	}
	return c.newStatusError(response, answer)
}

func (c *Client) newRequest(ctx context.Context, r Request) (*http.Request, error) {
	body, err := c.pack(r.Body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, c.Method, c.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = c.Header.Clone(), c.Header.Get("Host")
	// With this entry, even an empty one, net/http tries again at once if the server had closed an idle connection.
	request.Header[keyHeader] = nil
	maps.Copy(request.Header, r.Header)
	return request, nil
}

func (c *Client) pack(body []byte) ([]byte, error) {
	if !c.compress {
		return body, nil
	}
	var packed bytes.Buffer
	if c.zipper == nil {
		c.zipper = gzip.NewWriter(nil)
	}
	c.zipper.Reset(&packed)
	_, err := c.zipper.Write(body)
	err = cmp.Or(err, c.zipper.Close())
	return packed.Bytes(), err
}
