package certs

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brume-edge/brume/internal/must"
)

func mustMake(t *testing.T, dir string, names ...string) []string {
	t.Helper()
	made, err := Make(dir, names...)
	must.OK(t, err)
	return made
}

func TestMakeAddsNodesAndKeepsTheRest(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "certs")
	first := mustMake(t, dir, "gw1")
	before, _ := os.ReadFile(keyFile(dir, "gw1"))
	second := mustMake(t, dir, "gw1", "gw_2")
	after, _ := os.ReadFile(keyFile(dir, "gw1"))
	if !slices.Equal(first, []string{"ca", "gw1"}) || !slices.Equal(second, []string{"gw_2"}) ||
		!slices.Equal(before, after) {
		t.Errorf("made %v and then %v", first, second)
	}
	for _, name := range []string{"ca", "gw1", "gw_2"} {
		if info, err := os.Stat(keyFile(dir, name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s's key: %v, %v", name, info, err)
		}
	}
	os.Remove(keyFile(dir, "ca"))
	if _, err := Load(dir, "gw_2"); err != nil {
		t.Errorf("a node needs the authority's key: %v", err)
	}
	for name, want := range map[string]string{
		"gw3": "holds both ca.crt and ca.key", "CA": "site's authority", "../x": "not a valid name",
	} {
		if _, err := Make(dir, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("making %s gave %v, want %q", name, err, want)
		}
	}
}

func TestLoadExplainsMixedUpFiles(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	mustMake(t, dir, "a", "b", "c")
	mustMake(t, other, "foreign")
	for from, to := range map[string]string{
		certFile(dir, "a"): certFile(dir, "renamed"), keyFile(dir, "a"): keyFile(dir, "renamed"),
		keyFile(dir, "c"):          keyFile(dir, "b"),
		certFile(other, "foreign"): certFile(dir, "foreign"), keyFile(other, "foreign"): keyFile(dir, "foreign"),
	} {
		must.OK(t, os.Rename(from, to))
	}
	for name, want := range map[string]string{
		"renamed": `that of "a"`, "b": "does not match", "foreign": "not from this site's authority",
		"absent": "absent.crt", "ca": "no node's certificate",
	} {
		if _, err := Load(dir, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("loading %s gave %v, want %q", name, err, want)
		}
	}
}

func TestTheClockPlaysNoPart(t *testing.T) {
	dir := t.TempDir()
	mustMake(t, dir, "a")
	// In here the year is 2000, long before the certificate was made.
	synctest.Test(t, func(t *testing.T) {
		id, err := Load(dir, "a")
		must.OK(t, err)
		// Other tools, which do look at the dates, agree.
		for _, year := range []int{1970, 2200} {
			if _, err := id.pair.Leaf.Verify(x509.VerifyOptions{
				Roots: id.roots, CurrentTime: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC),
			}); err != nil {
				t.Errorf("in %d: %v", year, err)
			}
		}
	})
}
