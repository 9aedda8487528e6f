#!/bin/sh
set -eu
out=$(cd "$1" && pwd)
export TMPDIR="$out"
flags="-O2 -fomit-frame-pointer -fno-optimize-sibling-calls"
gcc -g $flags -no-pie -o "$out/real" ../plain.c
gcc -g $flags -no-pie -pthread -Dspin=wrong_spin -DREAL="\"$out/real\"" -o "$out/prog" main.c
