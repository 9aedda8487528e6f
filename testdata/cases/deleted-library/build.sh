#!/bin/sh
set -eu
out=$(cd "$1" && pwd)
export TMPDIR="$out"
flags="-O2 -fomit-frame-pointer -fno-optimize-sibling-calls"
gcc -g $flags -shared -fPIC -o "$out/libwork.so" lib.c
gcc -g $flags -DLIBRARY="\"$out/libwork.so\"" -o "$out/prog" main.c -ldl
