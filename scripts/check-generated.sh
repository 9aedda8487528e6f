#!/bin/sh
# Fails if the committed eBPF object, or its Go binding, is not what its source compiles to.
set -eu

cd "$(dirname "$0")/.."
package=internal/capture/bpf
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
mkdir -p "$copy/$package"
cp go.mod go.sum "$copy"
cp "$package"/*.[ch] "$package"/*.go "$copy/$package"
(cd "$copy/$package" && go generate bpf.go)
for generated in "$copy/$package"/*_bpfel.*; do
	if ! cmp -s "$generated" "$package/$(basename "$generated")"; then
		echo "$package/$(basename "$generated") is out of date: run 'make generate'" >&2
		exit 1
	fi
done
