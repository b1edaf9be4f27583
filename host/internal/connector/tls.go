package connector

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/redpanda-data/benthos/v4/public/service"
)

// TLSField is the option "tls". It mirrors Benthos's, but its paths start at the pipeline file's folder.
func TLSField() *service.ConfigField {
	text := func(name, help string) *service.ConfigField {
		return service.NewStringField(name).Default("").Description(help)
	}
	return service.NewObjectField("tls",
		service.NewBoolField("enabled").Default(false).
			Description("Use TLS for every address. Setting any other option here also turns it on."),
		text("root_cas_file", "A PEM file of the authorities to trust in place of the system's."),
		text("root_cas", "The same as PEM text."),
		text("server_name", "The name that a broker's certificate must have, if not its host's."),
		service.NewBoolField("skip_cert_verify").Default(false).
			Description("Accept any certificate. Anyone on the path can then read and change the traffic."),
		service.NewObjectListField("client_certs",
			text("cert_file", "A PEM file of the certificate and its chain."),
			text("key_file", "A PEM file of its key, not encrypted."),
			text("cert", "The certificate as PEM text."),
			text("key", "The key as PEM text.").Secret(),
		).Default([]any{}).Description("Certificates that prove who this client is."),
	).Description("Encryption and certificates.")
}

// TLS reads a component's TLSField. It returns nil if no option asks for TLS.
func (e Env) TLS(conf *service.ParsedConfig) (*tls.Config, *OptionError) {
	o := &Options{Conf: conf.Namespace("tls")}
	config := &tls.Config{ServerName: o.Text("server_name"), InsecureSkipVerify: o.Flag("skip_cert_verify")}
	enabled, pairs := o.Flag("enabled"), Read(o, o.Conf.FieldObjectList, "client_certs")
	if o.Err != nil {
		return nil, &OptionError{"tls", o.Err}
	}
	roots, from, err := e.pem(o.Conf, "root_cas")
	if err != nil {
		return nil, &OptionError{"tls." + from, err}
	}
	if roots != nil {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, &OptionError{"tls." + from, errors.New("holds no PEM certificate")}
		}
	}
	for _, pair := range pairs {
		var pems [2][]byte
		for i, name := range []string{"cert", "key"} {
			if pems[i], from, err = e.pem(pair, name); err != nil {
				return nil, &OptionError{"tls.client_certs." + from, err}
			}
		}
		cert, err := tls.X509KeyPair(pems[0], pems[1])
		if err != nil {
			return nil, &OptionError{"tls.client_certs", err}
		}
		config.Certificates = append(config.Certificates, cert)
	}
	if enabled || config.InsecureSkipVerify || config.ServerName != "" || roots != nil || len(pairs) > 0 {
		return config, nil
	}
	return nil, nil
}

// pem returns the option name or the content of name_file, and which of them it was. With neither it returns nil.
func (e Env) pem(conf *service.ParsedConfig, name string) (pem []byte, from string, err error) {
	file := name + "_file"
	text, err1 := conf.FieldString(name)
	path, err2 := conf.FieldString(file)
	switch err := errors.Join(err1, err2); {
	case err != nil || text == "" && path == "":
		return nil, name, err
	case path == "":
		return []byte(text), name, nil
	case text != "":
		return nil, name, fmt.Errorf("is set as well as %s; keep one", file)
	}
	pem, err = os.ReadFile(e.Path(path))
	return pem, file, err
}
