#!/usr/bin/env bash
# Prepares the new namespaces that run.sh starts it in, and runs its arguments there.
set -euo pipefail

if [ $$ != 1 ]; then
    echo "$0: this hides /run and /var/lib, so only run.sh may start it" >&2
    exit 2
fi

checkout=$(pwd -P)
for folder in /run /var/lib /var/log; do
    mount --no-mtab -t tmpfs tmpfs "$folder"
done
# Some CI servers keep their checkouts under /var/lib.
if [ ! -d "$checkout" ]; then
    mkdir -p "$checkout"
    mount --no-canonicalize --bind . "$checkout"
fi

# The kubelet sets these, for the whole machine, unless they already read as it wants.
for folder in /proc/sys/kernel /proc/sys/vm /proc/sys/fs; do
    mount --bind -o ro "$folder" "$folder"
done
pretend() {
    local file=/run/setting-${1##*/}
    echo "$2" >"$file"
    mount --bind "$file" "/proc/sys/$1"
}
pretend vm/overcommit_memory 1
pretend kernel/panic 10
pretend kernel/panic_on_oops 1

# With the Services' addresses on loopback, the tests can listen there in kube-proxy's place.
ip link set lo up
ip route add local 10.96.0.0/16 dev lo

# The tests' own scratch folders go with the namespaces too.
mkdir /run/tmp
export TMPDIR=/run/tmp

# Not `exec`: as process 1, this shell collects the containers' orphans.
"$@"
