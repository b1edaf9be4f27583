package opcua

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/opcua/ua"
)

// Access says how to reach a server. Its fields are the input's options of those names.
type Access struct {
	URL, Security             string
	Trust                     []string
	TrustFile                 string
	Username, Password        string
	AllowPlainPassword        bool
	UserCertFile, UserKeyFile string
	CertFile, KeyFile         string
	Timeout                   time.Duration

	// StateDir returns the folder for the certificate that Brume makes.
	StateDir func() (string, error)
	Log      *slog.Logger
}

// A spelling writes a setting as its user would.
type spelling func(name, value string) string

func asOption(name, value string) string {
	switch name {
	case "trust":
		return fmt.Sprintf("trust = [%q]", value)
	case "allow_plain_password":
		return name + " = true"
	}
	return fmt.Sprintf("%s = %q", name, value)
}

func asFlag(name, value string) string {
	return strings.TrimSpace("--" + strings.ReplaceAll(name, "_", "-") + " " + value)
}

// modeNames has the values of the option security.
var modeNames = [...]string{ua.None: "none", ua.Sign: "sign", ua.Encrypt: "encrypt"}

// A client logs in, and says what to do if it cannot.
type client struct {
	ua.Config
	access Access
	spell  spelling
	// certificateFile is where the user finds the client's certificate.
	certificateFile string
}

// client checks the settings and reads the files that they name. Its error is an OptionError.
func (a Access) client(sessionName string, spell spelling) (*client, error) {
	c := &client{access: a, spell: spell, certificateFile: a.CertFile, Config: ua.Config{
		URL: a.URL, Username: a.Username, Password: a.Password, AllowPlainPassword: a.AllowPlainPassword,
		Name: sessionName, Timeout: a.Timeout, Mode: ua.Mode(max(slices.Index(modeNames[:], a.Security), 0)),
	}}
	var o connector.Options
	if _, err := ua.Address(a.URL); err != nil {
		o.Fail("url", "%w", err)
	}
	switch {
	case c.Mode == 0:
		o.Fail("security", "must be encrypt, sign or none")
	case a.Username == "" && a.Password != "":
		o.Fail("password", "needs a username")
	case a.Username != "" && a.UserCertFile != "":
		o.Fail("user_cert_file", "a session has one login; remove this or the username")
	}
	c.Trust = readTrust(&o, a.Trust, a.TrustFile, spell).check
	c.User = readIdentity(&o, "user_", a.UserCertFile, a.UserKeyFile)
	if own := readIdentity(&o, "", a.CertFile, a.KeyFile); own != nil {
		if c.Client = *own; own.URI == "" {
			o.Fail("cert_file", "has no URI among its alternative names, which OPC UA requires of an application")
		}
	}
	return c, o.Err
}

// prepare makes the client's certificate, if it needs one and has none.
func (c *client) prepare() error {
	if c.Mode == ua.None || c.Client.Key != nil {
		return nil
	}
	dir, err := c.access.StateDir()
	if err == nil {
		c.Client, c.certificateFile, err = hostIdentity(dir, c.access.Log)
	}
	if err != nil {
		return fmt.Errorf("cannot make or read the client's certificate: %w", err)
	}
	return nil
}

func (c *client) connect(ctx context.Context) (*ua.Session, error) {
	session, err := ua.Connect(ctx, &c.Config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w%s", c.URL, err, c.advice(err))
	}
	return session, nil
}

func (c *client) advice(err error) string {
	if offer, ok := errors.AsType[*ua.ModeError](err); ok {
		return c.otherSecurity(offer)
	}
	switch status, _ := errors.AsType[ua.Status](err); {
	case errors.Is(err, ua.ErrClientRefused):
		return fmt.Sprintf("; have it trust Brume's certificate, %s, with the SHA-1 thumbprint %s",
			c.certificateFile, thumbprint(c.Client.Certificate))
	case errors.Is(err, ua.ErrPlainPassword):
		return fmt.Sprintf("; use %s, or if nobody can listen on this network, %s",
			c.spell("security", "encrypt"), c.spell("allow_plain_password", ""))
	case status != ua.BadUserAccessDenied && status != ua.BadIdentityTokenRejected &&
		status != ua.BadIdentityTokenInvalid:
		return ""
	case c.Username != "":
		return "; check the username and the password"
	case c.User != nil:
		return "; have it trust the user's certificate"
	case c.Mode != ua.None:
		return fmt.Sprintf("; give a username and a password, or have it trust %s", c.certificateFile)
	}
	return "; give a username and a password"
}

func (c *client) otherSecurity(offer *ua.ModeError) string {
	advice := "; turn on Basic256Sha256 or a newer policy with signing and encryption there"
	if len(offer.Others) > 0 {
		advice += fmt.Sprintf(" (Brume does not use %s)", strings.Join(offer.Others, " or "))
	}
	if len(offer.Usable) == 0 {
		return advice
	}
	best := slices.Max(offer.Usable)
	if best > c.Mode {
		return "; use " + c.spell("security", modeNames[best])
	}
	return advice + ", or settle for " + c.spell("security", modeNames[best])
}
