package postgres

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
)

// No error here quotes the URL: in one that is malformed, any part may be the password.
var errMalformed = errors.New("must look like postgres://HOST:5432/DATABASE, with any USER:PASSWORD@ before HOST; " +
	"if the password has signs such as @, /, ? or %, give it as the option password")

// fileParams name files.
var fileParams = []string{"sslrootcert", "sslcert", "sslkey"}

// An address is a connection URL whose parameters can be changed. net/url would not do: libpq's URLs may list several
// hosts, and take + and # as they are.
type address struct {
	base   string
	params map[string]string
}

func parseAddress(text string) (address, error) {
	base, query, _ := strings.Cut(strings.TrimSpace(text), "?")
	scheme, rest, _ := strings.Cut(base, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return address{}, errMalformed
	}
	a := address{base, map[string]string{}}
	for param := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, escaped, ok := strings.Cut(param, "=")
		value, err := url.PathUnescape(escaped)
		if !ok || err != nil || strings.ContainsAny(name, "@% ") {
			return address{}, errMalformed
		}
		if a.params[name] = value; name == "passfile" || name == "service" || name == "servicefile" {
			return address{}, fmt.Errorf("has the parameter %s, but Brume reads no such file; "+
				"write the settings into the URL, and the password as ${VARIABLE}", name)
		}
	}
	authority, database, _ := strings.Cut(rest, "/")
	user, hosts, hasUser := strings.Cut(authority, "@")
	if !hasUser {
		user, hosts = "", authority
	}
	if strings.Contains(hosts+database, "@") || hosts == "" && a.params["host"] == "" {
		return address{}, errMalformed
	}
	// Empty parameters keep pgconn from the credentials in the environment and the home folder, which a pipeline from
	// another host must not get to use.
	unset := []string{"passfile", "sslcert", "sslkey"}
	if _, password, _ := strings.Cut(user, ":"); password == "" {
		unset = append(unset, "password")
	}
	for _, name := range unset {
		a.params[name] += ""
	}
	return a, nil
}

func (a address) config() (*pgconn.Config, error) {
	var query []string
	for _, name := range slices.Sorted(maps.Keys(a.params)) {
		query = append(query, name+"="+strings.ReplaceAll(url.QueryEscape(a.params[name]), "+", "%20"))
	}
	config, err := pgconn.ParseConfig(a.base + "?" + strings.Join(query, "&"))
	if bad, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		bad.ConnString = ""
		_, why, _ := strings.Cut(bad.Error(), ": ")
		if strings.Contains(why, "as URL") || strings.Contains(why, "invalid port") {
			return nil, errMalformed
		}
		return nil, errors.New(why)
	}
	return config, err
}

// connectionConfig reads the options url, password and tls.
func connectionConfig(o *connector.Options, env connector.Env) (*pgconn.Config, error) {
	secure, tlsErr := env.TLS(o.Conf)
	if tlsErr != nil {
		return nil, tlsErr
	}
	a, err := parseAddress(o.Text("url"))
	if err != nil {
		return nil, &connector.OptionError{Option: "url", Err: err}
	}
	for _, name := range fileParams {
		if path := a.params[name]; path != "" && secure != nil {
			o.Fail("tls", "is set as well as the URL's %s; keep one", name)
		} else if path != "" && path != "system" {
			a.params[name] = env.Path(path)
		}
	}
	if secure != nil {
		if a.params["sslmode"] == "disable" {
			o.Fail("tls", "is set, but the URL has sslmode=disable; keep one")
		}
		a.params["sslmode"] = "verify-full"
	}
	if password := o.Text("password"); password != "" {
		a.params["password"] = password
	}
	config, err := a.config()
	if err != nil {
		return nil, &connector.OptionError{Option: "url", Err: err}
	}
	if secure != nil {
		override(config.TLSConfig, secure)
		for _, other := range config.Fallbacks {
			override(other.TLSConfig, secure)
		}
	}
	defaults := map[string]string{"application_name": "brume", "timezone": "UTC"}
	for name := range config.RuntimeParams {
		delete(defaults, strings.ToLower(name))
	}
	maps.Copy(config.RuntimeParams, defaults)
	config.RuntimeParams["client_encoding"] = "UTF8"
	return config, nil
}

// override applies the option tls to one host's settings, which are nil for a Unix socket.
func override(host, option *tls.Config) {
	if host == nil {
		return
	}
	host.RootCAs, host.Certificates, host.InsecureSkipVerify = option.RootCAs,
		option.Certificates, option.InsecureSkipVerify
	if option.ServerName != "" {
		host.ServerName = option.ServerName
	}
}

// filesInURL lists the certificates and the folders of sockets that the option url names.
func filesInURL(options pipeline.Table) map[string][]string {
	text, _ := options["url"].(string)
	a, err := parseAddress(text)
	if err != nil {
		return nil // Nor will the output be made.
	}
	var paths []string
	for _, name := range fileParams {
		if path := a.params[name]; path != "" && path != "system" {
			paths = append(paths, path)
		}
	}
	// Only these say where the server is, and the others would have their files read.
	maps.DeleteFunc(a.params, func(name, _ string) bool { return name != "host" && name != "port" })
	a.params["sslmode"] = "disable"
	if config, err := a.config(); err == nil {
		for _, to := range append(config.Fallbacks, &pgconn.FallbackConfig{Host: config.Host}) {
			if network, _ := pgconn.NetworkAddress(to.Host, to.Port); network == "unix" {
				paths = append(paths, to.Host)
			}
		}
	}
	return map[string][]string{"url": paths}
}
