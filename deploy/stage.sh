#!/bin/sh
# Builds what a release has beside the binary, into bin/stage: the standard modules and the shell completions.
set -eu
cd "$(dirname "$0")/.."
stage=bin/stage
rm -rf $stage
mkdir -p $stage/modules $stage/completions
CGO_ENABLED=0 go build -ldflags='-s -w' -o $stage/brume ./host/cmd/brume

for dir in plugins/*/; do
	if grep -qs '^func New() actor\.Actor' "$dir"*.go; then
		$stage/brume build "$dir" -o "$stage/modules/$(basename "$dir").wasm"
	fi
done
# Beside its modules, this pipeline tries out an installation.
cp pipelines/debs.toml $stage/modules/

for shell in bash fish zsh; do
	$stage/brume completion $shell >$stage/completions/brume.$shell
done
