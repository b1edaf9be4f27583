package mqtt

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connect/plugin"
)

// tlsField has the names of Benthos's own, whose paths would not start at the pipeline file.
func tlsField() *service.ConfigField {
	return service.NewObjectField("tls",
		service.NewBoolField("enabled").Default(false).
			Description("Use TLS for every URL, not only for `ssl://` and `wss://`. Setting any other option here also turns it on."),
		service.NewStringField("root_cas_file").Default("").
			Description("A PEM file of the authorities to trust in place of the system's."),
		service.NewStringField("root_cas").Default("").
			Description("The same as PEM text."),
		service.NewStringField("server_name").Default("").
			Description("The name that the broker's certificate must have, if not the URL's host."),
		service.NewBoolField("skip_cert_verify").Default(false).
			Description("Accept any certificate. Anyone on the path can then read and change the traffic."),
		service.NewObjectListField("client_certs",
			service.NewStringField("cert_file").Default("").Description("A PEM file of the certificate and its chain."),
			service.NewStringField("key_file").Default("").Description("A PEM file of its key, not encrypted."),
			service.NewStringField("cert").Default("").Description("The certificate as PEM text."),
			service.NewStringField("key").Default("").Secret().Description("The key as PEM text."),
		).Default([]any{}).Description("Certificates that prove who this client is."),
	).Description("Encryption and certificates.")
}

// readTLS also reports whether any option asks for TLS.
func readTLS(o options, env plugin.Env) (config *tls.Config, enabled bool) {
	config = &tls.Config{ServerName: o.text("server_name"), InsecureSkipVerify: o.flag("skip_cert_verify")}
	if pem, name := readPEM(o, env, "root_cas"); pem != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			o.fail(name, "holds no PEM certificate")
		}
	}
	for _, conf := range option(o, "client_certs", o.conf.FieldObjectList) {
		pair := options{conf, o.prefix + "client_certs.", o.err}
		certPEM, _ := readPEM(pair, env, "cert")
		keyPEM, _ := readPEM(pair, env, "key")
		cert, err := tls.X509KeyPair(certPEM, keyPEM)
		o.check("client_certs", err)
		config.Certificates = append(config.Certificates, cert)
	}
	return config, o.flag("enabled") || config.RootCAs != nil || config.Certificates != nil || config.ServerName != "" || config.InsecureSkipVerify
}

// readPEM returns the option name or the content of name_file, and which of them it was.
func readPEM(o options, env plugin.Env, name string) (pem []byte, from string) {
	file := name + "_file"
	switch text, path := o.text(name), o.text(file); {
	case text != "" && path != "":
		o.fail(name, "is set as well as %s; keep one", file)
	case text != "":
		return []byte(text), name
	case path != "":
		pem, err := os.ReadFile(env.Path(path))
		o.check(file, err)
		return pem, file
	}
	return nil, name
}
