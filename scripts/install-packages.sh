#!/bin/sh
# Installs those of the Debian packages in packages.txt that are missing.
set -eu

if ! command -v dpkg-query >/dev/null; then
	echo "This is not Debian: tests that need a tool from $(dirname "$0")/packages.txt will be skipped without it." >&2
	exit 0
fi
missing=
while read -r package command; do
	case $package in '' | '#'*) continue ;; esac
	if [ -n "$command" ] && command -v "$command" >/dev/null; then
		continue
	fi
	if [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
		missing="$missing $package"
	fi
done <"$(dirname "$0")/packages.txt"
[ -n "$missing" ] || exit 0

echo "Installing$missing" >&2
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -qq
# shellcheck disable=SC2086 # one word for each package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing >/dev/null
