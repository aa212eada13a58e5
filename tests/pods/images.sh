#!/usr/bin/env bash
# Writes the images of the pod tests into a folder, as archives that containerd imports.
#
# Usage: tests/pods/images.sh STATIC_BINARY FOLDER
set -euo pipefail
cd "$(dirname "$0")/../.."
binary=$1
out=$2

# archive NAME TAG USER ENTRYPOINT [REGISTRY/]: an image of the files in $out/NAME.
archive() {
    local name=$1 tag=$2 user=$3 entrypoint=$4 registry=${5:-} parts=$out/$1-$2.parts digest
    mkdir "$parts"
    tar -C "$out/$name" -cf "$parts/layer.tar" .
    digest=$(sha256sum <"$parts/layer.tar" | cut -d ' ' -f 1)
    cat >"$parts/config.json" <<JSON
{
  "os": "linux",
  "architecture": "$(dpkg --print-architecture)",
  "config": {"User": "$user", "Entrypoint": $entrypoint, "Env": ["$(from_dockerfile ENV)"]},
  "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]}
}
JSON
    cat >"$parts/manifest.json" <<JSON
[{"Config": "config.json", "RepoTags": ["$registry$name:$tag"], "Layers": ["layer.tar"]}]
JSON
    tar -C "$parts" -cf "$out/$name-$tag.tar" config.json layer.tar manifest.json
}

from_dockerfile() { sed -n "s/^$1 //p" Dockerfile; }

# The Dockerfile's last stage.
install -D "$binary" "$out/fluxhook/fluxhook"
install -D -m 644 -t "$out/fluxhook/etc/ssl/certs" /etc/ssl/certs/ca-certificates.crt
version=$(sed -n 's/^appVersion: "\(.*\)"$/\1/p' charts/fluxhook/Chart.yaml)
archive fluxhook "$version" "$(from_dockerfile USER)" "$(from_dockerfile ENTRYPOINT)"

# Every pod's sandbox, and any container that only has to stay up.
mkdir "$out/pause"
cc -static -x c -o "$out/pause/pause" - <<'C'
#include <signal.h>
#include <unistd.h>
int main(void) {
    signal(SIGTERM, _exit);
    for (;;) pause();
}
C
archive pause 1 65535:65535 '["/pause"]'

# The app of tests/workloads. Each tag does what tests/lab/kubelet.rs says of it.
mkdir "$out/shop"
cc -static -x c -o "$out/shop/shop" - <<'C'
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
/* A pod's /dev/shm outlasts the restarts of its containers. */
static int is_first(const char *mark) { return open(mark, O_CREAT | O_EXCL, 0600) >= 0; }
static int crash(void) {
    dprintf(open("/dev/termination-log", O_WRONLY), "the password is hunter2");
    return 3;
}
int main(int count, char **arguments) {
    const char *tag = arguments[1];
    signal(SIGTERM, _exit);
    if (strstr(tag, "-when-ready")) sleep(2);
    if (strstr(tag, "-twice")) {
        if (is_first("/dev/shm/1") || is_first("/dev/shm/2")) return crash();
    } else if (strstr(tag, "-crash")) {
        return crash();
    }
    /* A Job gives it a further argument. */
    while (count == 2) pause();
}
C
for tag in 1 2 1-crash 2-crash 2-crash-when-ready 2-crash-twice 2-late; do
    archive shop "$tag" 65535:65535 "[\"/shop\", \"$tag\"]" 127.0.0.1:5000/
done
mkdir "$out/late"
mv "$out/shop-2-late.tar" "$out/late"
