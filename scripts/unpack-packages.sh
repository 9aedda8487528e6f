#!/bin/sh
# Unpacks Debian packages into a new folder without installing them: unpack-packages.sh DIR PACKAGE...
set -eu

dir=$1
shift
mkdir -p "$(dirname "$dir")"
work=$(mktemp -d "$dir.XXXXXX")
trap 'rm -rf "$work"' EXIT
(cd "$work" && apt-get download -qq "$@")
for archive in "$work"/*.deb; do
	dpkg-deb -x "$archive" "$work/root"
done
mv "$work/root" "$dir"
