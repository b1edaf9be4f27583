package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/opencontainers/go-digest"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/brume-edge/brume/host/internal/cluster/fleet/release"
)

// Download completes the file at path, which may hold the start of the blob from an earlier call. It returns how many
// bytes it has gained. With no error, the file has the blob's digest and is on the disk.
func (c *Client) Download(ctx context.Context, blob release.Blob, path string) (gained int64, _ error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	had, err := file.Seek(0, io.SeekEnd)
	if err == nil && had < blob.Size {
		gained, err = c.appendRest(ctx, blob, file, had)
	}
	if err = cmp.Or(c.explain(err), file.Sync()); err != nil {
		return gained, err
	}
	got, err := digest.FromReader(io.NewSectionReader(file, 0, blob.Size+1))
	if err != nil || got == blob.Digest {
		return gained, err
	}
	// A power cut may have left zeros in the earlier part, so the next call starts afresh.
	return 0, cmp.Or(os.Remove(path), errors.New("a downloaded file does not have the digest that was signed"))
}

// appendRest makes its own request, since the library's would first ask for the whole blob and then seek.
func (c *Client) appendRest(ctx context.Context, blob release.Blob, file *os.File, had int64) (int64, error) {
	if err := c.findScheme(ctx); err != nil {
		return 0, err
	}
	url := "https://"
	if c.repo.PlainHTTP {
		url = "http://"
	}
	url += c.repo.Reference.Host() + "/v2/" + c.Repository + "/blobs/" + blob.Digest.String()
	ctx = auth.AppendRepositoryScope(ctx, c.repo.Reference, auth.ActionPull)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, err
	}
	if had > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", had, blob.Size-1))
	}
	response, err := c.repo.Client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusOK: // It knows no ranges.
		if _, err := io.CopyN(io.Discard, response.Body, had); err != nil {
			return 0, err
		}
	case status == http.StatusNotFound:
		return 0, errors.New("the registry lacks one of the release's files; push it again")
	case status != http.StatusPartialContent ||
		!strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", had)):
		return 0, &errcode.ErrorResponse{StatusCode: status}
	}
	return io.CopyN(file, response.Body, blob.Size-had)
}
