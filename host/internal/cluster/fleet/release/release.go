// Package release makes and reads a pipeline's signed releases.
//
// A release is an OCI artifact with one gzipped layer for each file. Two annotations of its manifest hold a statement,
// which lists those files with their digests, and the statement's signature. So it needs no referrers API, any tool can
// copy it, and the manifest alone proves it genuine. Nothing else in the manifest is signed, or used by a gateway.
package release

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"

	"github.com/brume-edge/brume/host/internal/config/pack"
)

// version is the statement's format.
const version = 1

// MaxManifest bounds the bytes of a manifest.
const MaxManifest = 1 << 20

const (
	artifactType  = "application/vnd.brume.release.v1"
	layerType     = "application/vnd.brume.file.v1+gzip"
	statementName = "io.github.brume-edge.statement"
	signatureName = "io.github.brume-edge.signature"
)

// A Statement is what is signed.
type Statement struct {
	Version int `json:"version"`
	// Repository is the path that it was pushed to, without the host.
	Repository string `json:"repository"`
	// Published puts releases in order. It is never compared with a gateway's clock.
	Published time.Time `json:"published"`
	// Name, Text and Files are as in a pack.Pack.
	Name  string          `json:"name"`
	Text  File            `json:"text"`
	Files map[string]File `json:"files,omitempty"`
}

// A File is some content, and the layer that holds it.
type File struct {
	Blob
	Layer Blob `json:"layer"`
}

// A Blob identifies some bytes.
type Blob struct {
	Digest digest.Digest `json:"digest"`
	Size   int64         `json:"size"`
}

// A Release is a manifest with its statement. As text, it is that manifest.
type Release struct {
	Statement
	Manifest []byte
	// Digest is the manifest's.
	Digest digest.Digest

	signed, signature []byte
}

// Open checks a manifest's signature, and only then reads its statement.
func Open(manifest []byte, trusted Keys) (*Release, error) {
	r, err := unwrap(manifest)
	if err != nil {
		return nil, err
	}
	if !trusted.Signed(r) {
		return nil,
			errors.New("its signature is not that of a trusted key: it was signed with another, or has been changed")
	}
	return r, r.readStatement()
}

// UnmarshalText does not check the signature, which Keys.Signed can do later.
func (r *Release) UnmarshalText(manifest []byte) error {
	read, err := unwrap(slices.Clone(manifest))
	if err != nil {
		return err
	}
	*r = *read
	return r.readStatement()
}

// MarshalText returns the manifest.
func (r *Release) MarshalText() ([]byte, error) { return r.Manifest, nil }

func unwrap(manifest []byte) (*Release, error) {
	var envelope struct{ Annotations map[string]string }
	if json.Unmarshal(manifest, &envelope) != nil || envelope.Annotations[statementName] == "" {
		return nil, errors.New("it is not a signed release; publish one with `brume push`")
	}
	signature, _ := base64.StdEncoding.DecodeString(envelope.Annotations[signatureName]) // No key accepts a wrong one.
	return &Release{
		Manifest: manifest, Digest: digest.FromBytes(manifest),
		signed: []byte(envelope.Annotations[statementName]), signature: signature,
	}, nil
}

var errMalformed = errors.New("its list of files is malformed; push it again")

func (r *Release) readStatement() error {
	err := json.Unmarshal(r.signed, &r.Statement)
	if r.Version > version {
		return fmt.Errorf("it is in format %d, and this Brume reads format %d; use a newer Brume", r.Version, version)
	}
	if err != nil || r.Version < 1 {
		return errMalformed
	}
	var total int64
	for _, file := range r.Contents() {
		if total += file.Size; !file.valid() || !file.Layer.valid() || total > pack.MaxPayload {
			return errMalformed
		}
	}
	return nil
}

// valid also makes the digest safe as a file's name.
func (b Blob) valid() bool {
	return b.Digest.Validate() == nil && b.Digest.Algorithm() == digest.SHA256 &&
		b.Size >= 0 && b.Size <= 2*pack.MaxPayload
}

// Contents lists the release's files, each of them once.
func (s *Statement) Contents() []File {
	files := append(slices.Collect(maps.Values(s.Files)), s.Text)
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(string(a.Digest), string(b.Digest)) })
	return slices.Compact(files)
}

// BelongsIn reports whether the release was pushed to a repository, or to one that a mirror has put under a prefix.
func (s *Statement) BelongsIn(repository string) bool {
	return strings.HasSuffix("/"+repository, "/"+s.Repository)
}

// Is reports whether two releases have one statement. Anyone can change a manifest's digest, and leave that the same.
func (r *Release) Is(other *Release) bool {
	return other != nil && slices.Equal(r.signed, other.signed)
}

// String returns the start of the digest.
func (r *Release) String() string { return r.Digest.Encoded()[:12] }
