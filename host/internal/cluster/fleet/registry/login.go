package registry

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
)

// configPath returns where Docker keeps its logins.
func configPath() string {
	dir := os.Getenv("DOCKER_CONFIG")
	if dir == "" {
		home, _ := os.UserHomeDir() // Without one, the current folder stands in.
		dir = filepath.Join(home, ".docker")
	}
	return filepath.Join(dir, "config.json")
}

// login reads the file each time that a registry asks, so a new password needs no restart.
func login(ctx context.Context, host string) (auth.Credential, error) {
	path := configPath()
	if _, err := os.Stat(path); err != nil {
		return auth.EmptyCredential, nil //nolint:nilerr // A public registry needs none, and another will say so.
	}
	// The library's errors may quote the file.
	logins, err := credentials.NewStore(path, credentials.StoreOptions{})
	if err != nil {
		return auth.EmptyCredential, fmt.Errorf("%s cannot be read as Docker's config file; "+
			"check that this user may read it, and that it is JSON in UTF-8 with no byte order mark", path)
	}
	found, err := credentials.Credential(logins)(ctx, host)
	if err != nil {
		return auth.EmptyCredential, fmt.Errorf("the login for %s in %s is malformed, or its credential helper "+
			"has failed; run `docker login %[1]s` again", host, path)
	}
	return found, nil
}
