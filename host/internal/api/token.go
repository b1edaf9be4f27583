package api

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/atomicfile"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// TokenVariable names the variable that holds the token.
const TokenVariable = "BRUME_TOKEN"

// TokenFile returns where a generated token is kept: beside the folder of a pipeline with these settings.
func TokenFile(a *app.App, state pipeline.State) (string, error) {
	dir, err := a.StoreDir(&pipeline.Pipeline{State: state})
	return filepath.Join(dir, "api.token"), err // No pipeline's name has a dot.
}

func findToken(a *app.App, state pipeline.State) (string, error) {
	if token, _ := a.LookupEnv(TokenVariable); strings.TrimSpace(token) != "" {
		return strings.TrimSpace(token), nil
	}
	path, err := TokenFile(a, state)
	if err != nil {
		return "", err
	}
	token, err := readOrMakeToken(path)
	if err != nil {
		return "", fmt.Errorf("cannot keep the API's token: %w; set $%s, or give --state a folder that can be written",
			err, TokenVariable)
	}
	a.Log.Info("the API's token is in " + path)
	return token, nil
}

// readOrMakeToken reads a token file, and first fills it if it is missing or empty.
func readOrMakeToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	if token := strings.TrimSpace(string(text)); token != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	token := rand.Text()
	if err := atomicfile.Create(path, []byte(token+"\n"), 0o600); !errors.Is(err, fs.ErrExist) {
		return token, err
	}
	// If another host that shares the folder was first, its token counts.
	if text, _ := os.ReadFile(path); strings.TrimSpace(string(text)) != "" {
		return strings.TrimSpace(string(text)), nil
	}
	return token, atomicfile.Write(path, []byte(token+"\n"), 0o600)
}

var crossSite = http.NewCrossOriginProtection()

// admit checks a request to a guarded route.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) error {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	given := sha256.Sum256([]byte(token))
	// A ticket opens the routes of its own arrival, and no others.
	ticket := s.migrator != nil && s.migrator.Admits(r.PathValue("arrival"), token)
	if subtle.ConstantTimeCompare(given[:], s.token[:]) == 0 && !ticket || !strings.EqualFold(scheme, "Bearer") {
		w.Header().Set("WWW-Authenticate", `Bearer realm="brume"`)
		return failure(http.StatusUnauthorized, "the token is missing or wrong; send the header `Authorization: "+
			"Bearer TOKEN`, with the host's $%s or the token in its state folder", TokenVariable)
	}
	if crossSite.Check(r) != nil {
		return failure(http.StatusForbidden, "a page of another site may not change anything here")
	}
	return nil
}
