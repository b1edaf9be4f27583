package dashboard

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func get(path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

func TestEveryFileIsServedWithItsTypeAndThePolicy(t *testing.T) {
	assets, err := fs.Glob(static, "static/assets/*")
	if err != nil || len(assets) == 0 {
		t.Fatalf("found the assets %v: %v", assets, err)
	}
	for _, name := range append(assets, "static/") {
		w := get(strings.TrimPrefix(name, "static"))
		if w.Code != http.StatusOK || w.Body.Len() == 0 || w.Header().Get("Content-Type") == "" ||
			w.Header().Get("Content-Security-Policy") != policy {
			t.Errorf("%s: status %d, %d bytes, headers %v", name, w.Code, w.Body.Len(), w.Header())
		}
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, path := range []string{"/assets", "/assets/", "/assets/absent.js", "/../dashboard.go"} {
		if w := get(path); w.Code != http.StatusNotFound {
			t.Errorf("%s: status %d, want 404", path, w.Code)
		}
	}
}
