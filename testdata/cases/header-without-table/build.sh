#!/bin/sh
set -eu
out=$(cd "$1" && pwd)
export TMPDIR="$out"
flags="-O2 -fomit-frame-pointer -fno-optimize-sibling-calls"
gcc -g $flags -o "$out/prog" ../plain.c
# The third and fourth bytes are the encodings of the count and the table, and 0xff omits them.
offset=$(objdump -h "$out/prog" | awk '$2 == ".eh_frame_hdr" { print $6 }')
printf '\377\377' | dd of="$out/prog" bs=1 seek=$((0x$offset + 2)) conv=notrunc status=none
