#!/bin/sh
set -eu
out=$(cd "$1" && pwd)
export TMPDIR="$out"
flags="-O2 -fomit-frame-pointer -fno-optimize-sibling-calls"
gcc -g $flags -o "$out/real" ../plain.c
gcc $flags -DREAL="\"$out/real\"" -o "$out/prog" main.c
