#!/bin/sh
# Builds the static binary that the image holds: static, because the same file runs as a hook inside
# other images. From 2.34 on, glibc has its files and dns lookups built in, so the binary also
# resolves names on Alpine.
#
# Usage: deploy/static/build.sh OUTPUT
#   CPU      x86_64 or aarch64; by default this machine's. The other needs its Rust target and gcc.
#   PROFILE  release, the default, or dev
set -eu

output=$(realpath "${1:?usage: deploy/static/build.sh OUTPUT}")
cd "$(dirname "$0")/../.."

cpu=${CPU:-$(uname -m)}
triple=$cpu-unknown-linux-gnu
cc=$cpu-linux-gnu-gcc
profile=${PROFILE:-release}
folder=$profile
if [ "$profile" = dev ]; then
    folder=debug
fi

# The linker is gcc, which compiles a C file among its arguments.
TARGET_CC=$cc RUSTFLAGS="-C target-feature=+crt-static" \
    cargo rustc --locked --bin fluxhook --profile "$profile" --target "$triple" \
    --config "target.$triple.linker='$cc'" \
    -- -C link-arg=deploy/static/lookups.c -C link-arg=-Wl,--wrap=getaddrinfo

cp "${CARGO_TARGET_DIR:-target}/$triple/$folder/fluxhook" "$output"
