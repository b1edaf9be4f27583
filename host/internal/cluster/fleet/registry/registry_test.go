package registry

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/brume-edge/brume/host/internal/cluster/fleet/release"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

var (
	layer = bytes.Repeat([]byte("0123456789"), 100)
	blob  = release.Blob{Digest: digest.FromBytes(layer), Size: int64(len(layer))}
)

func serve(t *testing.T, handle http.HandlerFunc) (addr string) {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// download starts with a file that has some bytes already, and returns its path.
func download(t *testing.T, addr string, had []byte) (path string, gained int64, _ error) {
	path = filepath.Join(t.TempDir(), "part")
	must.OK(t, os.WriteFile(path, had, 0o600))
	c := New(Address{addr, "press", "stable"})
	defer c.Close()
	gained, err := c.Download(t.Context(), blob, path)
	return path, gained, err
}

// Hosted registries trade a login for a token, and send a download on to a store with a signed URL.
func TestDownloadByTokenAndRedirect(t *testing.T) {
	storage := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "":
			t.Error("the token has left the registry")
		case r.Header.Get("Range") != "bytes=400-999":
			panic(http.ErrAbortHandler)
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(layer))
	})
	addr := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && password == rig.RegistryPassword &&
			r.FormValue("scope") == "repository:press:pull":
			fmt.Fprint(w, `{"token": "granted"}`)
		case r.Header.Get("Authorization") == "Bearer granted":
			http.Redirect(w, r, "http://"+storage+"/blob?signature=s3cret", http.StatusTemporaryRedirect)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	_, _, err := download(t, addr, nil)
	must.Fail(t, err, "docker login "+addr)

	must.OK(t, os.WriteFile(configPath(), []byte(rig.DockerConfig(addr)), 0o600))
	path, gained, err := download(t, addr, layer[:400])
	must.OK(t, err)
	must.Equal(t, gained, 600)
	must.Equal(t, must.Read(t, path), layer)

	if _, _, err := download(t, addr, nil); err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("a cut download gives %v", err)
	}
}

func TestDownloadWithoutRanges(t *testing.T) {
	addr := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%s and more", layer) })
	path, _, err := download(t, addr, layer[:400])
	must.OK(t, err)
	must.Equal(t, must.Read(t, path), layer)

	path, _, err = download(t, addr, make([]byte, 400)) // as after a power cut
	must.Fail(t, err, "does not have the digest")
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		t.Errorf("the damaged part is still there: %v", err)
	}
}
