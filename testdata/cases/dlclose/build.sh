#!/bin/sh
set -eu
out=$(cd "$1" && pwd)
export TMPDIR="$out"
flags="-O2 -fomit-frame-pointer -fno-optimize-sibling-calls"
gcc -g $flags -shared -fPIC -DINNER=in_first -DPAD=16 -o "$out/first.so" lib.c
gcc -g $flags -shared -fPIC -DINNER=in_second -DPAD=96 -o "$out/second.so" lib.c
gcc -g $flags -DOUT="\"$out\"" -o "$out/prog" main.c -ldl
