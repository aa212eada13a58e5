#!/usr/bin/env bash
# Unpacks a container runtime from Debian's packages into the lab's cache. Installing them would
# start containerd as a service of this machine. Only iproute2 is installed, if `ip` is missing.
set -euo pipefail

cache=${FLUXHOOK_LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/fluxhook-lab}
packages=(containerd runc containernetworking-plugins)

fail() {
    echo "setup: $*" >&2
    exit 1
}

[ "$(uname)" = Linux ] || fail "real pods need Linux"
[ "$(id -u)" = 0 ] || fail "real pods need root"
command -v apt-get >/dev/null || fail "the container runtime comes from Debian: run this there"

# tests/static/names.sh fetches a package on each run, so the lists must be fresh.
apt-get update -qq >&2

if ! command -v ip >/dev/null; then
    echo "setup: installing Debian's iproute2" >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes iproute2 >/dev/null
fi

if [ "$(cat "$cache/node.pins" 2>/dev/null)" != "${packages[*]}" ]; then
    echo "setup: unpacking ${packages[*]} into $cache/node" >&2
    rm -rf "$cache/node"
    mkdir -p "$cache/node"
    cd "$cache/node"
    apt-get download -qq -o APT::Sandbox::User=root "${packages[@]}"
    for package in ./*.deb; do
        dpkg-deb --extract "$package" .
        rm "$package"
    done
    echo "${packages[*]}" >"$cache/node.pins"
fi
