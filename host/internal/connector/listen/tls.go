package listen

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
)

var clientAuths = map[string]tls.ClientAuthType{
	"no": tls.NoClientCert, "request": tls.RequestClientCert, "require_any": tls.RequireAnyClientCert,
	"verify_if_given": tls.VerifyClientCertIfGiven, "require_valid": tls.RequireAndVerifyClientCert,
}

func serverTLSField() *service.ConfigField {
	file := func(name, help string) *service.ConfigField {
		return service.NewStringField(name).Default("").Description(help)
	}
	return service.NewObjectField("tls",
		file("cert_file", "A PEM file of the certificate and its chain."),
		file("key_file", "A PEM file of its key."),
		service.NewBoolField("self_signed").Default(false).
			Description("Without those, makes up a certificate at each start."),
		file("client_cas_file", "A PEM file of the authorities whose clients may send."),
		service.NewStringEnumField("client_auth", "no", "request", "require_any", "verify_if_given",
			"require_valid").Optional().
			Description("What a client must show. Default: `require_valid` with `client_cas_file`, else `no`."),
	).Description("For the network `tls`.")
}

// serverTLS is the option "tls" of a socket_server.
type serverTLS struct {
	certFile, keyFile, clientCAsFile string
	selfSigned                       bool
	clientAuth                       tls.ClientAuthType
}

func readServerTLS(o *connector.Options, env connector.Env) serverTLS {
	file := func(name string) string { return env.Path(o.Text("tls", name)) }
	s := serverTLS{
		certFile: file("cert_file"), keyFile: file("key_file"), clientCAsFile: file("client_cas_file"),
		selfSigned: o.Flag("tls", "self_signed"),
	}
	var given bool
	s.clientAuth, given = clientAuths[strings.ToLower(o.Text("tls", "client_auth"))]
	if !given && s.clientCAsFile != "" {
		s.clientAuth = tls.RequireAndVerifyClientCert
	}
	return s
}

// knowsClients is false for the system's authorities, since anyone can get a certificate from those.
func (s serverTLS) knowsClients() bool {
	return s.clientCAsFile != "" && s.clientAuth == tls.RequireAndVerifyClientCert
}

func (s serverTLS) config() (*tls.Config, error) {
	pair, err := s.certificate()
	if err != nil {
		return nil, fmt.Errorf("tls.cert_file and tls.key_file: %w", err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: s.clientAuth}
	if s.clientCAsFile != "" {
		pem, err := os.ReadFile(s.clientCAsFile)
		if err != nil {
			return nil, fmt.Errorf("tls.client_cas_file: %w", err)
		}
		if config.ClientCAs = x509.NewCertPool(); !config.ClientCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls.client_cas_file: %s holds no PEM certificate", s.clientCAsFile)
		}
	}
	return config, nil
}

func (s serverTLS) certificate() (tls.Certificate, error) {
	if s.certFile != "" && s.keyFile != "" {
		return tls.LoadX509KeyPair(s.certFile, s.keyFile)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	var blank x509.Certificate
	der, err := x509.CreateCertificate(rand.Reader, &blank, &blank, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
