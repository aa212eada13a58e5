#!/usr/bin/env bash
# Writes the two images of the pod tests into a folder, as archives that containerd imports.
#
# Usage: tests/pods/images.sh STATIC_BINARY FOLDER
set -euo pipefail
cd "$(dirname "$0")/../.."
binary=$1
out=$2

# archive NAME TAG USER ENTRYPOINT: an image of the files in $out/NAME.
archive() {
    local name=$1 tag=$2 user=$3 entrypoint=$4 parts=$out/$1.parts digest
    mkdir "$parts"
    tar -C "$out/$name" -cf "$parts/layer.tar" .
    digest=$(sha256sum <"$parts/layer.tar" | cut -d ' ' -f 1)
    cat >"$parts/config.json" <<JSON
{
  "os": "linux",
  "architecture": "$(dpkg --print-architecture)",
  "config": {"User": "$user", "Entrypoint": $entrypoint},
  "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]}
}
JSON
    cat >"$parts/manifest.json" <<JSON
[{"Config": "config.json", "RepoTags": ["$name:$tag"], "Layers": ["layer.tar"]}]
JSON
    tar -C "$parts" -cf "$out/$name.tar" config.json layer.tar manifest.json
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
