package client

import (
	"context"
	"time"
)

// A Release says which release of a registry's tag a host runs.
type Release struct {
	// Source is oci://HOST/REPO:TAG.
	Source string `json:"source"`
	// Digest is that of the release's manifest, as the registry shows it. It is empty until a release runs.
	Digest    string    `json:"digest,omitempty"`
	Published time.Time `json:"published,omitzero"`
	// Stopped says why, if the host has a release but that does not run.
	Stopped string `json:"stopped,omitempty"`
	// Trial is set while the release is on trial, to what that waits for.
	Trial string `json:"trial,omitempty"`
	// Previous is the digest of the release that a rollback leads to, if there is one.
	Previous string `json:"previous,omitempty"`
	// Checked is when the registry last answered. Trouble is the last error of a look or a download, while it lasts.
	Checked     time.Time `json:"checked,omitzero"`
	Trouble     string    `json:"trouble,omitempty"`
	LastAttempt *Attempt  `json:"last_attempt,omitempty"`
}

// An Attempt is what became of the latest release that a host has found at its tag.
type Attempt struct {
	Digest string `json:"digest"`
	// At is when the outcome last changed.
	At time.Time `json:"at"`
	// Outcome goes through "downloading", "preparing" and "trial" to "good". Or else it is "refused" for a release that
	// never ran, "failed" for one that the host has left by itself, or "rolled_back". Reason then says why.
	Outcome string `json:"outcome"`
	Reason  string `json:"reason,omitempty"`
}

// ReleaseStatus describes the host's release. It fails with status 404 unless the host follows a registry's tag.
func (c *Client) ReleaseStatus(ctx context.Context) (Release, error) {
	return call[Release](ctx, c, request{method: "GET", path: "/v1/release"})
}

// Rollback has a host go back one release. It stays there until a newer one is pushed.
func (c *Client) Rollback(ctx context.Context, pipeline string) (Pipeline, error) {
	return call[Pipeline](ctx, c, request{method: "POST", path: pipelinePath(pipeline) + "/rollback", slow: true})
}
