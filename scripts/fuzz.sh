#!/usr/bin/env bash
# Runs each fuzz target for the given time, or only those whose "PACKAGE NAME" matches a pattern.
# An input that fails is saved in the package's testdata/fuzz, where it becomes a test.
set -euo pipefail

cd "$(dirname "$0")/.."
status=0
while read -r package target; do
	echo "$package $target"
	go test "$package" -run '^$' -fuzz "^$target\$" -fuzztime "$1" -fuzzminimizetime 10x ${FUZZFLAGS:-} </dev/null | tail -n 30 || status=1
done < <(git grep -E '^func Fuzz' | sed -E 's|^(.*)/[^/]*:func (Fuzz\w*).*|./\1 \2|' | grep -E "${2:-.}")
exit $status
