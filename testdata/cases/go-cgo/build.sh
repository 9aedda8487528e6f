#!/bin/sh
set -eu
out=$(cd "$1" && pwd)
export TMPDIR="$out"
flags="-O2 -fomit-frame-pointer -fno-optimize-sibling-calls"
export CGO_ENABLED=1 GOTOOLCHAIN=local
export CGO_CFLAGS="-g $flags"
go build -o "$out/prog" main.go
