#!/usr/bin/env bash
# Runs tests/pods/main.rs against a real kubelet: see `make test-pods`.
#
# Usage: tests/pods/run.sh [SUITE:: | SUITE::TEST]...
# STATIC_BINARY names a static fluxhook to test, in place of a release build of this checkout.
set -euo pipefail
cd "$(dirname "$0")/../.."

suites=("$@")
if [ $# = 0 ]; then
    suites=(pushes:: workloads:: memory::)
fi

work=$(mktemp --directory)
export PODS_IMAGES=$work

# The containers' cgroups are all that a node makes outside its namespaces.
cgroups() { find /sys/fs/cgroup -type d -path '*/k8s.io*' | sort; }
cgroups >"$work/cgroups"
clean_up() {
    cgroups | comm -13 "$work/cgroups" - | tac | xargs --no-run-if-empty rmdir
    rm -rf "$work"
}
trap clean_up EXIT

binary=${STATIC_BINARY:-$work/static}
if [ -z "${STATIC_BINARY:-}" ]; then
    deploy/static/build.sh "$binary"
fi
tests/static/names.sh "$binary"
tests/pods/images.sh "$binary" "$work"

program=$(cargo test --locked --test pods --no-run --message-format=json-render-diagnostics |
    sed -n 's|.*"executable":"\([^"]*/deps/pods-[^"]*\)".*|\1|p')

# Each suite has a node of its own. When its first process ends, the kernel ends all the others.
for suite in "${suites[@]}"; do
    if ! "$program" --list "$suite" | grep ': test$' >/dev/null; then
        echo "$0: no test matches $suite" >&2
        exit 2
    fi
    # The workloads' tests mostly wait, and change nothing that they share.
    threads=1
    [[ $suite != workloads::* ]] || threads=6
    unshare --net --mount --pid --uts --fork --kill-child --mount-proc \
        tests/pods/isolate.sh "$program" "$suite" --test-threads="$threads" --nocapture
done
