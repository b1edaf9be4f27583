package opcua

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

const (
	password = `hunter2 \$`
	login    = "username: operator\npassword: '" + password + "'\n"
	setup    = "await put('recipe', 'a secret')"
	recipe   = `recipe "a secret" good`
)

// tap records what passes over the link, either way.
func (p *plant) tap() *rig.Capture {
	traffic := &rig.Capture{}
	p.link.SetDistance(rig.Distance{Far: func([]byte) (io.Writer, io.Writer) { return traffic, traffic }})
	return traffic
}

func (p *plant) refused(more string, parts ...string) {
	p.Helper()
	r := p.read(more, "recipe")
	must.Fail(p, r.Failure(), parts...)
	r.Stop()
}

// admitted returns what passed over the link.
func (p *plant) admitted(more string) string {
	p.Helper()
	traffic := p.tap()
	p.store.ReceiptPages = nil
	r := p.read(more, "recipe")
	p.expect(r, recipe)
	r.Stop()
	return traffic.String()
}

func (p *plant) write(name string, content []byte) {
	must.OK(p, os.WriteFile(filepath.Join(p.Env.Dir, name), content, 0o600))
}

func TestBothSidesMustBeToldToTrustTheOther(t *testing.T) {
	t.Parallel()
	p := newPlant(t, rig.StartOPCUA(t, rig.OPCUAOptions{Setup: setup, Password: password, ChecksClients: true}))
	traffic, fingerprint := p.tap(), p.server.Fingerprint()
	p.refused(login, "not trusted yet", fmt.Sprintf("trust = [%q]", fingerprint))
	p.refused(login+"trust: ['"+strings.Repeat("AB:", 31)+"AB']", "it has changed", fingerprint)
	// The server would take the password encrypted, but might be anyone.
	p.refused(open+login, "not trusted yet", fingerprint)
	must.Equal(t, strings.Contains(traffic.String(), "operator"), false)

	secret, public := filepath.Join(p.Env.Dir, secretFile), filepath.Join(p.Env.Dir, publicFile)
	p.refused(p.trusting()+login, "BadCertificateUntrusted", "have it trust Brume's certificate, "+public)
	must.Equal(t, must.Get(os.Stat(secret))(t).Mode().Perm(), 0o600)
	must.Equal(t, strings.Count(p.Logs.String(), "made a certificate"), 1)
	must.OK(t, p.server.Admit("clients", must.Read(t, public)))

	p.refused(p.trusting()+"username: operator\npassword: wrong", "BadUserAccessDenied", "check the username")
	for more, readable := range map[string]bool{"": false, "security: sign": true, open: true} {
		traffic := p.admitted(p.trusting() + login + more)
		must.Equal(t, strings.Contains(traffic, "a secret"), readable)
		must.Equal(t, strings.Contains(traffic, password), false)
	}

	der := must.Read(t, filepath.Join(p.server.Dir, "server.der"))
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	for _, saved := range [][]byte{
		der, append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...),
	} {
		p.write("oven.crt", saved)
		p.admitted(login + "trust_file: oven.crt")
	}

	p.write("user.pem", must.Get(newIdentity())(t))
	user := p.trusting() + "user_cert_file: user.pem\n"
	p.refused(user, "have it trust the user's certificate")
	must.OK(t, p.server.Admit("users", must.Get(readCertificate(p.Env.Path("user.pem")))(t).DER))
	p.admitted(user)
	p.admitted(user + open)

	p.refused(p.trusting()+login+"cert_file: user.pem", "have it trust Brume's certificate, "+p.Env.Path("user.pem"))
	_, err := p.NewInput(Input(), options(p.link.Addr, "cert_file: user.pem\nkey_file: "+secretFile, "recipe"))
	must.Fail(t, err, "key_file: the key in", "is not that of the certificate")
}

func TestAServerWithNoSafeWayInIsRefused(t *testing.T) {
	t.Parallel()
	p := newPlant(t,
		rig.StartOPCUA(t, rig.OPCUAOptions{Setup: setup, Password: password, Policies: []string{"NoSecurity"}}))
	traffic := p.tap()
	p.refused(p.trusting()+login, "does not offer that security", `settle for security = "none"`)
	p.refused(open+p.trusting()+login, "only in the clear", "allow_plain_password = true")
	p.refused(open, "give a username")
	must.Equal(t, strings.Contains(traffic.String(), password), false)
	must.Contain(t, p.admitted(open+login+"allow_plain_password: true"), password)
}

func TestBrowseListsTagsToPaste(t *testing.T) {
	t.Parallel()
	p := newPlant(t, rig.StartOPCUA(t, rig.OPCUAOptions{Setup: `
await put("Oven.Temp", 21.5)
await put("Oven.Range", ua.Range(1, 2))
await put('Odd "${name}"\x1b', "\x1b[2J\x7f")
await nodes["Oven.Temp"].add_property(index, "Unit", "C")
await nodes["Oven"].add_reference(server.nodes.objects, ua.ObjectIds.HasNotifier, bidirectional=False)
`}))
	access := Access{URL: p.server.URL(), Timeout: rig.Patience, StateDir: p.Env.StateDir, Log: p.Env.Log}
	var out strings.Builder
	must.OK(t, Browse(p.Ctx, access, "", &out))
	must.Equal(t, out.String(), `tags = [
  { name = "Odd \"$${name}\"\U0000001B", node = "nsu=urn:plant;s=Odd \"$${name}\"\U0000001B" }, # "\u001b[2J\U0000007F"
  # { name = "Oven.Range", node = "nsu=urn:plant;s=Oven.Range" }, # it holds a structure; name the variables inside it
  { name = "Oven.Temp", node = "nsu=urn:plant;s=Oven.Temp" }, # 21.5
]
`)
	p.Logged("without security")

	access.Security = "encrypt"
	must.Fail(t, Browse(p.Ctx, access, "", &out), "--trust "+p.server.Fingerprint())
	access.Trust = []string{p.server.Fingerprint()}
	out.Reset()
	must.OK(t, Browse(p.Ctx, access, "nsu=urn:plant;s=Oven", &out))
	must.Contain(t, out.String(), `{ name = "Temp", `)
	must.Fail(t, Browse(p.Ctx, access, "ns=2;s=Kiln", &out), "cannot browse ns=2;s=Kiln", "BadNodeId")
}
