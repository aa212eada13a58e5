#!/usr/bin/env bash
# Installs the pinned programs that the tests, the demo and the benchmark run, into a cache outside
# the checkout.
#   setup.sh cluster   Kubernetes, etcd, source-controller, kustomize-controller, CRDs
#   setup.sh helm      helm-controller and its CRD
#   setup.sh operator  the Flux Operator and its CRDs
#   setup.sh tools     helm, kustomize, gitea, promtool, shellcheck, actionlint
#   setup.sh deny      cargo-deny
#   setup.sh tsc       TypeScript, which checks the types of the status page's script
#   setup.sh browser   checks for Chromium; as root on Debian, installs it with apt
# Each part is skipped when the cache already holds it.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${FLUXHOOK_LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/fluxhook-lab}
mkdir -p "$cache/bin"

say() { printf 'setup: %s\n' "$*" >&2; }

missing=0
need() {
  command -v "$1" >/dev/null && return
  say "$1 is missing: $2"
  missing=1
}

# True when the part $1 was installed from the pins $2.
current() { [ "$(cat "$cache/$1.pins" 2>/dev/null)" = "$2" ]; }

# conda_part PART "PROGRAM..." PACKAGE...
conda_part() {
  local part=$1 programs=$2 conda program
  shift 2
  if ! current "$part" "$*"; then
    conda=$(command -v micromamba || command -v mamba || command -v conda)
    say "installing $* from conda-forge into $cache/$part"
    rm -rf "${cache:?}/$part"
    "$conda" create --quiet --yes --prefix "$cache/$part" \
      --override-channels --channel conda-forge "$@" >&2
    echo "$*" >"$cache/$part.pins"
  fi
  for program in $programs; do
    [ -L "$cache/bin/$program" ] || ln -s "../$part/bin/$program" "$cache/bin/$program"
  done
}

export GOTOOLCHAIN=go1.27.3
go_pins=$(cat "$here/tools/go.mod" "$here/tools/go.sum" | cksum)

# install_crds FOLDER MODULE...
install_crds() {
  local folder=$cache/$1 module
  shift
  rm -rf "$folder"
  mkdir "$folder"
  for module in "$@"; do
    install -m 644 "$(go list -m -f '{{.Dir}}' "$module")"/config/crd/bases/*.yaml "$folder"
  done
}

# etcd is built too: the packaged 3.4 releases lack the watch progress that this kube-apiserver
# relies on.
go_part() {
  local controllers=(github.com/fluxcd/source-controller github.com/fluxcd/kustomize-controller)
  current go "$go_pins" && return
  say "building etcd and Flux into $cache/bin (once: about 8 minutes, and 7 GB in Go's caches)"
  cd "$here/tools"
  GOBIN=$cache/bin go install "${controllers[@]}" go.etcd.io/etcd/server/v3
  mv "$cache/bin/server" "$cache/bin/etcd"
  install_crds crds "${controllers[@]}"
  echo "$go_pins" >"$cache/go.pins"
}

helm_part() {
  current helm "$go_pins" && return
  say "building helm-controller into $cache/bin (once: a few minutes)"
  cd "$here/tools"
  GOBIN=$cache/bin go install github.com/fluxcd/helm-controller
  install_crds helm-crds github.com/fluxcd/helm-controller
  echo "$go_pins" >"$cache/helm.pins"
}

# It does not compile against the controllers' libraries, so it is built in a copy of its own module.
operator_part() {
  local module=github.com/controlplaneio-fluxcd/flux-operator@v0.59.0 work=$cache/operator-build
  local credentials=github.com/google/go-containerregistry/pkg/authn/kubernetes
  current operator "$module" && return
  say "building the Flux Operator into $cache/bin (once: a few minutes)"
  cd "$cache"
  go mod download "$module"
  install_crds operator-crds "$module"
  rm -rf "$work"
  cp -R "$(go list -m -f '{{.Dir}}' "$module")" "$work"
  chmod -R u+w "$work"
  # It embeds a web page, which the module lacks.
  mkdir "$work/web/dist"
  touch "$work/web/dist/index.html"
  # Not every module proxy has the version that it names. This one is source-controller's.
  go -C "$work" mod edit -replace "$credentials=$credentials@v0.0.0-20250225234217-098045d5e61f"
  go -C "$work" build -mod=mod -o "$cache/bin/flux-operator" ./cmd/operator
  rm -rf "$work"
  echo "$module" >"$cache/operator.pins"
}

# conda-forge's prometheus lacks promtool, so this is the one on PATH, or else Debian's.
promtool_part() {
  [ -x "$cache/bin/promtool" ] && return
  if command -v promtool >/dev/null; then
    ln -sf "$(command -v promtool)" "$cache/bin/promtool"
  elif command -v apt-get >/dev/null; then
    say "unpacking promtool from Debian's package into $cache/promtool"
    [ "$(id -u)" != 0 ] || apt-get update -qq >&2
    rm -rf "$cache/promtool"
    mkdir "$cache/promtool"
    (
      cd "$cache/promtool"
      apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus
      dpkg-deb -x ./*.deb .
    )
    ln -sf ../promtool/usr/bin/promtool "$cache/bin/promtool"
  else
    say "promtool is missing: it comes with Prometheus, https://prometheus.io/download/"
    exit 1
  fi
}

browser() {
  command -v "${CHROMIUM:-chromium}" >/dev/null && return
  if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    say "installing Debian's chromium"
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
      chromium fonts-dejavu-core >/dev/null
  else
    say "chromium is missing: install it, or set CHROMIUM to Chrome's path"
    exit 1
  fi
}

need cargo "install Rust 1.95 or later from https://rustup.rs"
need git "install it with your package manager"
need openssl "install it with your package manager"
need tar "install it with your package manager"
need curl "install it with your package manager"
need go "install Go 1.21 or later from https://go.dev/dl (it fetches the toolchain for Flux)"
command -v mamba >/dev/null || command -v conda >/dev/null ||
  need micromamba "install it (or conda): https://mamba.readthedocs.io"
[ "$missing" = 0 ] || exit 1

for part in "$@"; do
  case $part in
  cluster)
    conda_part kubernetes "kube-apiserver kube-controller-manager kubectl" \
      kubernetes-server=1.34.3 kubernetes-client=1.34.3
    go_part
    ;;
  helm) helm_part ;;
  operator) operator_part ;;
  tools)
    conda_part tools "helm kustomize gitea shellcheck actionlint" \
      kubernetes-helm=4.2.0 kustomize=5.8.1 gitea=1.25.5 shellcheck=0.11.0 actionlint=1.7.12
    promtool_part
    ;;
  deny) conda_part deny cargo-deny cargo-deny=0.19.0 ;;
  tsc) conda_part tsc "node tsc" typescript=5.9.3 nodejs=24 ;;
  browser) browser ;;
  *)
    say "unknown part '$part': choose cluster, helm, operator, tools, deny, tsc or browser"
    exit 2
    ;;
  esac
done
