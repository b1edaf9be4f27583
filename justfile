export CGO_ENABLED := "0"

# List the tasks.
default:
    @just --list

# Build bin/brume, as a release is built.
build:
    go build -trimpath -ldflags=-s -o bin/brume ./host/cmd/brume

# Run a pipeline, building its modules first.
run pipeline="pipelines/debs.toml": build
    bin/brume run --build {{ quote(pipeline) }}

# Run the tests, or some: just test ./e2e -run TestPack
[positional-arguments]
test *args="./...":
    go test "$@"

# Fuzz one target: just fuzz ./host/internal/config/pack FuzzDecode
fuzz package target time="30s":
    go test {{ package }} -run '^$' -fuzz '^{{ target }}$' -fuzztime {{ time }}

# Format the Go and the Rust.
fmt:
    gofmt -w .
    for crate in sdk/rust sdk/rust/examples/* sdk/conformance/rust; do cargo fmt --manifest-path "$crate/Cargo.toml"; done

# Check formatting, and run the linters.
lint:
    bash .ci/run format lint vet rust

# Write the generated parts of the docs again.
docs:
    go test ./host/internal/tool/reference ./e2e -run TestTheReferenceIsCurrent -update-docs

# Run a benchmark: just bench crash -kills 20
[positional-arguments]
bench *args:
    go run ./bench "$@"

# Run what CI runs, or some of its steps. It installs the tools that are missing.
ci *steps:
    bash .ci/run {{ steps }}

# Build archives and packages into dist/. With no flags it publishes nothing; `just release --clean` drafts the tagged release.
release *flags="--snapshot --clean":
    goreleaser release {{ flags }}
