package release

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/brume-edge/brume/host/internal/config/pack"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

var (
	sample = &pack.Pack{Name: "press.toml", Text: []byte("# a pipeline\n"), Files: map[string][]byte{
		"actor.a.script": []byte("// a script\n"), "actor.b.script": []byte("// a script\n"), "input.c.schema": {},
	}}
	published = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	testKey   = Key{ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
)

func unpack(t *testing.T, r *Release, blobs Blobs) *pack.Pack {
	return must.Get(r.Pack(func(f File) ([]byte, error) { return f.Expand(bytes.NewReader(blobs[f.Layer.Digest])) }))(t)
}

func TestTheFirstFormatOpens(t *testing.T) {
	var blobs Blobs
	must.OK(t, json.Unmarshal(must.Read(t, "testdata/v1-blobs.json"), &blobs))
	keys := must.Get(ReadKeys("testdata/v1.pub"))(t)
	for _, name := range []string{"testdata/v1-ed25519.json", "testdata/v1-p256.json"} {
		r := must.Get(Open(must.Read(t, name), keys))(t)
		must.Equal(t, unpack(t, r, blobs), sample)
		if !r.Published.Equal(published) || !r.BelongsIn("mirror/plant/press") || r.BelongsIn("other-plant/press") {
			t.Errorf("%s says %+v", name, r.Statement)
		}
	}
}

func TestNoChangedByteChangesWhatRuns(t *testing.T) {
	r, blobs, err := Seal(sample, "plant/press", published, testKey)
	must.OK(t, err)
	must.Equal(t, len(r.Contents()), 3)
	for i := range r.Manifest {
		changed := bytes.Clone(r.Manifest)
		changed[i] ^= 1
		if other, err := Open(changed, testKey.Public()); err == nil && !other.Is(r) {
			t.Fatalf("with byte %d changed, it says %+v", i, other.Statement)
		}
	}
	_, err = r.Text.Expand(bytes.NewReader(compress([]byte("# an imposter\n"))))
	must.Fail(t, err, "does not have the content that was signed")
	must.Equal(t, unpack(t, r, blobs), sample)
}

func TestASignedStatementIsStillChecked(t *testing.T) {
	r, _, err := Seal(sample, "plant/press", published, testKey)
	must.OK(t, err)
	for edit, want := range map[[2]string]string{
		{`"version":1`, `"version":2`}:            "use a newer Brume",
		{r.Text.Digest.Encoded(), "../../escape"}: "malformed",
		{`"size":13`, `"size":-1`}:                "malformed",
		{`"size":13`, `"size":600000000`}:         "malformed",
	} {
		signed := strings.Replace(string(r.signed), edit[0], edit[1], 1)
		manifest := must.Get(json.Marshal(map[string]map[string]string{"annotations": {
			statementName: signed,
			signatureName: base64.StdEncoding.EncodeToString(must.Get(testKey.sign([]byte(signed)))(t)),
		}}))(t)
		_, err := Open(manifest, testKey.Public())
		must.Fail(t, err, want)
	}
}

func openssl(t *testing.T, command string) {
	t.Helper()
	if out, err := exec.Command(rig.Need(t, "openssl"), strings.Fields(command)...).CombinedOutput(); err != nil {
		t.Fatalf("openssl %s: %v\n%s", command, err, out)
	}
}

func TestKeysAsOpenSSLWritesThem(t *testing.T) {
	t.Chdir(t.TempDir())
	for command, verify := range map[string]string{
		"genpkey -algorithm ed25519":                             "",
		"genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256": " -digest sha256",
		"ecparam -genkey -name prime256v1":                       " -digest sha256",
	} {
		openssl(t, command+" -out key.pem")
		openssl(t, "pkey -in key.pem -pubout -out key.pub")
		r, _, err := Seal(sample, "press", published, must.Get(ReadKey("key.pem"))(t))
		must.OK(t, err)
		must.OK(t, os.WriteFile("message", append([]byte(purpose), r.signed...), 0o600))
		must.OK(t, os.WriteFile("signature", r.signature, 0o600))
		openssl(t, "pkeyutl -verify -pubin -inkey key.pub -rawin -in message -sigfile signature"+verify)

		public := string(must.Read(t, "key.pub"))
		for _, saved := range []string{
			public, "\ufeff" + strings.ReplaceAll(public, "\n", "\r\n"), strings.TrimSpace(public),
			"  " + strings.ReplaceAll(public, "\n", " \n  "),
			must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(public))(t),
		} {
			must.OK(t, os.WriteFile("saved.pub", []byte(saved), 0o600))
			if !must.Get(ReadKeys("saved.pub"))(t).Signed(r) || testKey.Public().Signed(r) {
				t.Errorf("%s: the wrong key is trusted", command)
			}
		}
	}
	for command, want := range map[string]string{
		"genpkey -algorithm ed25519 -aes256 -pass pass:secret":   "has a passphrase",
		"genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384": "not an Ed25519 or P-256 key",
		"genpkey -algorithm x25519":                              "not an Ed25519 or P-256 key",
	} {
		openssl(t, command+" -out key.pem")
		_, err := ReadKey("key.pem")
		must.Fail(t, err, want)
	}
}
