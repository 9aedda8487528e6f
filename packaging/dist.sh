#!/bin/sh
# Builds a static archive and a Debian package for each CPU: dist.sh FOLDER [amd64] [arm64]
set -eu
umask 022

mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
[ $# -gt 0 ] || set -- amd64 arm64
cd "$(dirname "$0")/.."
version=${VERSION:-$(git describe --tags --match 'v[0-9]*' 2>/dev/null || git log -1 --date=format:%Y%m%d --format=0.0.0+%cd.%h 2>/dev/null || echo 0.0.0)}
version=$(echo "${version#v}" | tr - +)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

export CGO_ENABLED=0
go run -trimpath ./packaging/manpages "$work/share"
gzip -9n "$work"/share/man/man1/*.1
mkdir -p "$work/share/doc/truestack"
cp -R README.md docs "$work/share/doc/truestack"
cp LICENSE "$work/share/doc/truestack/copyright"

for cpu; do
	name=truestack-$version-linux-$cpu
	tree=$work/$name
	GOOS=linux GOARCH=$cpu go build -o "$tree/bin/truestack" \
		-trimpath -ldflags "-s -w -X github.com/truestack-dev/truestack/internal/version.release=$version" ./cmd/truestack
	cp -R "$work/share" "$tree"
	install -Dm644 packaging/truestack-agent.service "$tree/lib/systemd/system/truestack-agent.service"
	install -Dm600 packaging/truestack-agent.default "$tree/etc/default/truestack-agent"
	tar -C "$work" --owner=0 --group=0 -czf "$out/$name.tar.gz" "$name"

	mkdir "$tree/usr" "$tree/DEBIAN"
	mv "$tree/bin" "$tree/share" "$tree/usr"
	echo /etc/default/truestack-agent >"$tree/DEBIAN/conffiles"
	cat >"$tree/DEBIAN/control" <<-END
		Package: truestack
		Version: $version
		Architecture: $cpu
		Maintainer: The truestack project
		Installed-Size: $(du -sk "$tree" | cut -f1)
		Section: devel
		Priority: optional
		Suggests: libc6-dbg
		Homepage: https://github.com/truestack-dev/truestack
		Description: stack unwinder, symbolizer and profiler
		 A stack is right, or it says where it stops being right.
	END
	dpkg-deb --root-owner-group -Zgzip --build "$tree" "$out/truestack_${version}_$cpu.deb" >/dev/null
done
ls "$out"
