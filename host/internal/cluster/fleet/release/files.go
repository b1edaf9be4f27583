package release

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/brume-edge/brume/host/internal/config/pack"
)

// Blobs has, by digest, what a registry must hold before it takes a manifest.
type Blobs map[digest.Digest][]byte

func blobOf(data []byte) Blob { return Blob{digest.FromBytes(data), int64(len(data))} }

// Seal makes a release of a pipeline and its files.
func Seal(packed *pack.Pack, repository string, published time.Time, key Key) (*Release, Blobs, error) {
	manifest := oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest, ArtifactType: artifactType,
		Config: oci.DescriptorEmptyJSON,
	}
	blobs, known := Blobs{manifest.Config.Digest: manifest.Config.Data}, map[Blob]File{}
	var total int
	add := func(title string, data []byte) File {
		content := blobOf(data)
		if _, ok := known[content]; !ok {
			layer := compress(data)
			file := File{content, blobOf(layer)}
			known[content], blobs[file.Layer.Digest], total = file, layer, total+len(data)
			manifest.Layers = append(manifest.Layers, oci.Descriptor{
				MediaType: layerType, Digest: file.Layer.Digest, Size: file.Layer.Size,
				Annotations: map[string]string{oci.AnnotationTitle: title + ".gz"},
			})
		}
		return known[content]
	}
	s := Statement{version, repository, published.UTC(), packed.Name, add(packed.Name, packed.Text), map[string]File{}}
	for _, option := range slices.Sorted(maps.Keys(packed.Files)) {
		s.Files[option] = add(option, packed.Files[option])
	}
	signed, err := json.Marshal(s)
	if err != nil {
		return nil, nil, err
	}
	signature, err := key.sign(signed)
	if err != nil {
		return nil, nil, err
	}
	manifest.Annotations = map[string]string{
		oci.AnnotationCreated: s.Published.Format(time.RFC3339),
		statementName:         string(signed), signatureName: base64.StdEncoding.EncodeToString(signature),
	}
	text, _ := json.Marshal(manifest) // It holds only strings and numbers.
	if total > pack.MaxPayload || len(text) > MaxManifest {
		return nil, nil, fmt.Errorf("a release may hold %d MiB, in about 2,000 files; split the pipeline",
			pack.MaxPayload>>20)
	}
	r, err := Open(text, key.Public())
	return r, blobs, err
}

func compress(data []byte) []byte {
	var layer bytes.Buffer
	w := gzip.NewWriter(&layer)
	_, _ = w.Write(data) // A buffer takes everything.
	w.Close()
	return layer.Bytes()
}

// Expand returns the file's content, given a layer that holds it.
func (f File) Expand(layer io.Reader) ([]byte, error) {
	data := make([]byte, f.Size)
	r, err := gzip.NewReader(layer)
	if err == nil {
		_, err = io.ReadFull(r, data)
	}
	if err != nil || blobOf(data) != f.Blob {
		return nil, errors.New("it does not have the content that was signed")
	}
	return data, nil
}

// Pack gathers the release's files. It calls read once for each.
func (s *Statement) Pack(read func(File) ([]byte, error)) (_ *pack.Pack, err error) {
	contents := map[File][]byte{}
	for _, file := range s.Contents() {
		if contents[file], err = read(file); err != nil {
			return nil, err
		}
	}
	packed := &pack.Pack{Name: s.Name, Text: contents[s.Text], Files: map[string][]byte{}}
	for option, file := range s.Files {
		packed.Files[option] = contents[file]
	}
	return packed, nil
}
