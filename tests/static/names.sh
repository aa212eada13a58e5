#!/bin/sh
# Checks that the static binary resolves names where nsswitch.conf lists `myhostname`, as on Fedora
# and Arch. It works in namespaces of its own, and changes nothing outside them.
#
# Usage, as root on Debian or Ubuntu: tests/static/names.sh BINARY
set -eu

if [ "${1:-}" != --inside ]; then
    binary=$(realpath "${1:?usage: tests/static/names.sh BINARY}")
    dir=$(mktemp -d)
    trap 'rm -rf "$dir"' EXIT
    # Unpacked, not installed: installing it edits /etc/nsswitch.conf.
    if ! (cd "$dir" && apt-get download -qq -o APT::Sandbox::User=root libnss-myhostname); then
        echo "cannot fetch the package libnss-myhostname: run apt-get update" >&2
        exit 1
    fi
    dpkg-deb --extract "$dir"/*.deb "$dir/module"
    unshare --mount --net --uts "$0" --inside "$binary" "$dir"
    exit
fi

binary=$2
dir=$3
module=$(find "$dir/module" -name libnss_myhostname.so.2)

# Covers a file in /etc with these lines.
cover() {
    name=$1
    shift
    printf '%s\n' "$@" >"$dir/$name"
    mount --bind "$dir/$name" "/etc/$name"
}

# Runs the binary, which must fail by itself and say this.
expect() {
    words=$1
    shift
    status=0
    env -i LD_LIBRARY_PATH="${module%/*}" FLUXHOOK_SECRET=a-key-of-sixteen-bytes \
        "$binary" "$@" >"$dir/output" 2>&1 || status=$?
    if [ "$status" -ne 1 ] || ! grep -qi "$words" "$dir/output"; then
        echo "fluxhook $*: expected \"$words\" and status 1, but got status $status:" >&2
        cat "$dir/output" >&2
        exit 1
    fi
}

# The same for `check`, with an API server of this name.
expect_of_cluster() {
    cat >"$dir/kubeconfig" <<END
clusters: [{name: test, cluster: {server: "http://$2:6443"}}]
contexts: [{name: test, context: {cluster: test}}]
current-context: test
END
    expect "$1" check --kubeconfig "$dir/kubeconfig"
}

ip link set lo up
hostname own-name
cover nsswitch.conf 'hosts: myhostname files dns'
cover hosts '127.0.0.1 known.test'
cover resolv.conf 'nameserver 127.0.0.1'

# Nothing listens here, so a refused connection shows that the name gave an address.
for host in localhost app.localhost own-name known.test; do
    expect_of_cluster 'connection refused' "$host"
done
expect_of_cluster 'name resolution' unknown.test
expect 'connection refused' notify --url http://localhost:8080/hook --repository app
echo "ok: the static binary resolves names beside myhostname"
