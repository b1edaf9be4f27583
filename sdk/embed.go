// Package sdk carries the SDKs' sources, so that a new project can get its own copy offline.
package sdk

import "embed"

// Files has the SDKs under go, rust, c and js, with the first example in all but Go.
//
//go:embed go/actor/*.go go/actortest/*.go go/internal/abi/*.go
//go:embed rust/Cargo.toml rust/src rust/examples/overheat/Cargo.toml rust/examples/overheat/src
//go:embed c/brume.h c/brume.c c/examples/overheat/overheat.c
//go:embed js/brume.d.ts js/examples/overheat.js
var Files embed.FS
