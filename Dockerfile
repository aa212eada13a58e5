ARG BUILDER=docker.io/library/rust:1.95-bookworm

# The compiler runs on the build machine's own architecture: emulating it takes many times longer.
FROM --platform=$BUILDPLATFORM ${BUILDER} AS build
ARG TARGETARCH

RUN set -eu; \
    native=$(dpkg --print-architecture); \
    arch=${TARGETARCH:-$native}; \
    case "$arch" in \
        amd64) cpu=x86_64 gcc=gcc-x86-64-linux-gnu ;; \
        arm64) cpu=aarch64 gcc=gcc-aarch64-linux-gnu ;; \
        *) echo "cannot build for $arch: use amd64 or arm64" >&2; exit 1 ;; \
    esac; \
    if [ "$arch" != "$native" ]; then \
        apt-get update; \
        apt-get install -y --no-install-recommends "$gcc" "libc6-dev-$arch-cross"; \
        rustup target add "$cpu-unknown-linux-gnu"; \
    fi; \
    echo "$cpu" >/target-cpu

WORKDIR /build
COPY Cargo.toml Cargo.lock ./
COPY src src
# Cargo refuses a manifest whose test targets are missing, even when it builds none of them.
COPY tests tests
COPY deploy/static deploy/static

RUN CPU=$(cat /target-cpu) deploy/static/build.sh /fluxhook

FROM scratch
LABEL org.opencontainers.image.title="fluxhook" \
      org.opencontainers.image.description="A webhook bridge for Flux CD" \
      org.opencontainers.image.licenses="Apache-2.0"
# For forges, and for `fluxhook notify` to an https address. The API server's CA comes with the ServiceAccount.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /fluxhook /fluxhook
COPY LICENSE /LICENSE
# Blocks from this size on go back to the kernel when they are freed. Left to itself, glibc raises the
# size to that of the largest block so far, and its heap keeps the holes that those leave.
ENV MALLOC_MMAP_THRESHOLD_=65536
USER 65532:65532
EXPOSE 8080 9090
ENTRYPOINT ["/fluxhook"]
