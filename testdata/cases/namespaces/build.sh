#!/bin/sh
set -eu
out=$(cd "$1" && pwd)
export TMPDIR="$out"
flags="-O2 -fomit-frame-pointer -fno-optimize-sibling-calls"
mkdir "$out/inside" "$out/seen"
gcc -g $flags -shared -fPIC -Dmain=unused -o "$out/inside/libwork.so" ../plain.c
gcc -g $flags -shared -fPIC -Dmain=unused -Dspin=wrong_spin -o "$out/seen/libwork.so" ../plain.c
gcc -g $flags -o "$out/real" main.c -L"$out/seen" -lwork -Wl,-rpath,"$out/seen"
cat > "$out/prog" <<END
#!/bin/sh
exec unshare --user --map-root-user --mount --pid --fork \\
	sh -c 'mount --bind "$out/inside" "$out/seen" && exec "$out/real" "\$0"' "\${1:-1}"
END
chmod +x "$out/prog"
