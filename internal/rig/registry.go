package rig

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/brume-edge/brume/internal/must"
)

// The login of a Registry's only user.
const RegistryUser, RegistryPassword = "brume", "registry-s3cret"

const registryConfig = `
version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: "%[1]s/data"}}
auth: {htpasswd: {realm: test, path: "%[1]s/users"}}
http:
  addr: %[2]s
  relativeurls: true
`

const manifestType = "application/vnd.oci.image.manifest.v1+json"

// A Registry is a real OCI registry on a loopback port, which demands a login.
type Registry struct {
	// Addr is host:port.
	Addr string
	t    testing.TB
}

// StartRegistry starts docker-registry, which ends with the test. With certs it speaks TLS.
func StartRegistry(t testing.TB, certs *Certs) *Registry {
	t.Helper()
	program, dir := Need(t, "docker-registry"), t.TempDir()
	r := &Registry{must.Get(FreeAddr())(t), t}
	config := fmt.Appendf(nil, registryConfig, dir, r.Addr)
	if certs != nil {
		config = fmt.Appendf(config, "  tls: {certificate: %q, key: %q}\n", certs.ServerCertFile, certs.ServerKeyFile)
	}
	hash := must.Get(bcrypt.GenerateFromPassword([]byte(RegistryPassword), bcrypt.MinCost))(t)
	must.OK(t, os.WriteFile(filepath.Join(dir, "users"), fmt.Appendf(nil, "%s:%s\n", RegistryUser, hash), 0o600))
	must.OK(t, os.WriteFile(filepath.Join(dir, "config.yml"), config, 0o600))
	process := must.Get(Start(exec.Command(program, "serve", filepath.Join(dir, "config.yml"))))(t)
	t.Cleanup(process.Kill)
	if !Until(func() bool {
		response, err := http.Get("http://" + r.Addr + "/")
		return err == nil && response.Body.Close() == nil
	}) {
		t.Fatalf("docker-registry did not start:\n%s", &process.Stderr)
	}
	return r
}

// DockerConfig returns the config.json that `docker login` would write for the user, at some addresses.
func DockerConfig(addrs ...string) string {
	login := base64.StdEncoding.EncodeToString([]byte(RegistryUser + ":" + RegistryPassword))
	var entries []string
	for _, addr := range addrs {
		entries = append(entries, fmt.Sprintf(`%q: {"auth": %q}`, addr, login))
	}
	return `{"auths": {` + strings.Join(entries, ", ") + `}}`
}

// Manifest returns what is at a tag.
func (r *Registry) Manifest(repository, tag string) string {
	r.t.Helper()
	return r.call(http.MethodGet, repository, tag, "")
}

// SetManifest moves a tag, as anyone can who may write to the registry.
func (r *Registry) SetManifest(repository, tag, manifest string) {
	r.t.Helper()
	r.call(http.MethodPut, repository, tag, manifest)
}

func (r *Registry) call(method, repository, tag, body string) string {
	r.t.Helper()
	url := "http://" + r.Addr + "/v2/" + repository + "/manifests/" + tag
	request := must.Get(http.NewRequest(method, url, strings.NewReader(body)))(r.t)
	request.Header = http.Header{"Accept": {manifestType}, "Content-Type": {manifestType}}
	request.SetBasicAuth(RegistryUser, RegistryPassword)
	response, err := http.DefaultClient.Do(request)
	must.OK(r.t, err)
	defer response.Body.Close()
	answer := must.Get(io.ReadAll(response.Body))(r.t)
	if response.StatusCode >= http.StatusMultipleChoices {
		r.t.Fatalf("%s %s: %s: %s", method, url, response.Status, answer)
	}
	return string(answer)
}
