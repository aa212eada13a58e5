#!/usr/bin/env bash
# Renders the generated manifests under deploy/ from the chart, with the helm on PATH.
# With --check it writes nothing, and fails if one of them is out of date.
set -euo pipefail

case "$*" in
"") check=false ;;
--check) check=true ;;
*)
    echo "usage: $0 [--check]" >&2
    exit 2
    ;;
esac
if ! command -v helm >/dev/null; then
    echo "$0: helm is not on PATH" >&2
    exit 2
fi
cd "$(dirname "$0")/.."

# Helm does not manage these objects, so its labels go. So do blank lines, which vary with its
# version. The ClusterRole and its binding get a name that no release of the chart has.
render() {
    echo "# Generated from charts/fluxhook by deploy/render.sh. Do not edit."
    helm template fluxhook charts/fluxhook --namespace fluxhook \
        --set existingSecret=fluxhook-keys "$@" |
        sed -e '/^# Source: /d' \
            -e '/^ *helm\.sh\/chart: /d' \
            -e '/^ *app\.kubernetes\.io\/managed-by: /d' \
            -e '/^$/d' \
            -e 's/name: fluxhook-fluxhook$/name: fluxhook/'
}

status=0
generate() {
    local file=$1 manifests
    shift
    manifests=$(render "$@")
    if ! $check; then
        printf '%s\n' "$manifests" >"$file"
    elif ! diff -u "$file" - <<<"$manifests"; then
        echo "$file differs from the chart: run deploy/render.sh" >&2
        status=1
    fi
}

generate deploy/base/fluxhook.yaml
generate deploy/components/network-policy/networkpolicy.yaml \
    --set networkPolicy.enabled=true --show-only templates/networkpolicy.yaml
exit "$status"
