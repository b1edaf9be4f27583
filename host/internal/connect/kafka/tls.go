package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connect/plugin"
)

// tlsField stands in for Benthos's own, whose paths do not start at the pipeline file.
func tlsField() *service.ConfigField {
	text := func(name, help string) *service.ConfigField {
		return service.NewStringField(name).Default("").Description(help)
	}
	return service.NewObjectField("tls",
		service.NewBoolField("enabled").Default(false).Description("Connect with TLS. Setting any other option here also turns it on."),
		text("root_cas_file", "A PEM file of the authorities to trust in place of the system's."),
		text("root_cas", "The same as PEM text."),
		text("server_name", "The name that brokers' certificates must have, if not their own host's."),
		service.NewBoolField("skip_cert_verify").Default(false).Description("Accept any certificate. Anyone on the path can then read and change the traffic."),
		service.NewObjectListField("client_certs",
			text("cert_file", "A PEM file of the certificate and its chain."),
			text("key_file", "A PEM file of its key, not encrypted."),
			text("cert", "The certificate as PEM text."),
			text("key", "The key as PEM text.").Secret(),
		).Default([]any{}).Description("Certificates that prove who this client is."),
	).Description("Encryption and certificates.")
}

// parseTLS returns nil for a plain connection.
func parseTLS(parent *options, env plugin.Env) *tls.Config {
	o := parent.below("tls", parent.conf.Namespace("tls"))
	config := &tls.Config{ServerName: o.text("server_name"), InsecureSkipVerify: o.flag("skip_cert_verify")}
	if pem, from := o.pem("root_cas", env); from != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			o.failf(from, "holds no PEM certificate")
		}
	}
	for _, pair := range o.objects("client_certs") {
		certPEM, _ := pair.pem("cert", env)
		keyPEM, _ := pair.pem("key", env)
		cert, err := tls.X509KeyPair(certPEM, keyPEM)
		o.fail("client_certs", err)
		config.Certificates = append(config.Certificates, cert)
	}
	if o.flag("enabled") || config.RootCAs != nil || config.Certificates != nil || config.ServerName != "" || config.InsecureSkipVerify {
		return config
	}
	return nil
}

// pem reads the option name, or the file in name_file, and says which was set.
func (o *options) pem(name string, env plugin.Env) (pem []byte, from string) {
	text, path := o.text(name), o.text(name+"_file")
	if path != "" {
		if text != "" {
			o.failf(name, "is set as well as %s_file; keep one", name)
		}
		pem, err := os.ReadFile(env.Path(path))
		o.fail(name+"_file", err)
		return pem, name + "_file"
	}
	if text != "" {
		return []byte(text), name
	}
	return nil, ""
}
