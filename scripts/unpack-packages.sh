#!/bin/sh
# Unpacks Debian packages into a new folder without installing them: unpack-packages.sh DIR [RELEASE/]CPU PACKAGE...
# A release such as trixie comes from the mirror that the machine's own does.
# A name such as linux-image-arm64 stands for the present kernel, whose modules are left out but for overlayfs.
# A name that ends in ... also brings all that it depends on.
set -eu

dir=$1 system=$2 cpu=${2#*/}
shift 2
mkdir -p "$(dirname "$dir")"
work=$(mktemp -d "$dir.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial
# Lists of its own leave the machine's set-up alone.
apt="-qq -o Dir::State::lists=$work/lists -o Dir::State::status=/dev/null -o Dir::Cache=$work -o APT::Architecture=$cpu -o APT::Architectures=$cpu -o APT::Sandbox::User=$(id -un)"
# shellcheck disable=SC2086 # one word for each option
apt-get $apt update
if [ "$system" != "$cpu" ]; then
	mirror=$(apt-get $apt indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror ${system%/*} main" >sources.list
	apt="$apt -o Dir::Etc::SourceList=$work/sources.list -o Dir::Etc::SourceParts=/dev/null"
	apt-get $apt update
fi
for package; do
	case $package in
	linux-image-*) apt-get $apt download "$(apt-cache $apt depends "$package" | awk '/Depends:/ { print $2; exit }')" ;;
	*...) apt-get $apt -o Dir::Cache::archives="$work" install -y --download-only --no-install-recommends "${package%...}" ;;
	*) apt-get $apt download "$package" ;;
	esac
done
for archive in *.deb; do
	dpkg-deb -x "$archive" root
done
[ ! -d root/lib/modules ] || find root/lib/modules -type f ! -name 'overlay.ko*' -delete
mv root "$dir"
