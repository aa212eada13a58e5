# A tag vX.Y.Z publishes, under the repository that runs this workflow:
#   the image     ghcr.io/OWNER/REPOSITORY:X.Y.Z, for amd64 and arm64
#   the chart     oci://ghcr.io/OWNER/charts/fluxhook, which defaults to that image
#   the binaries  on a GitHub release, with checksums
name: release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - name: Check that the crate and the chart have the tag's version
        run: |
          version=${GITHUB_REF_NAME#v}
          expect() {
            grep -qxF "$2" "$1" || { echo "::error file=$1::expected the line: $2"; exit 1; }
          }
          expect Cargo.toml "version = \"$version\""
          expect charts/fluxhook/Chart.yaml "version: $version"
          expect charts/fluxhook/Chart.yaml "appVersion: \"$version\""
      - name: Check the chart and the manifests
        run: |
          helm lint --strict charts/fluxhook
          deploy/render.sh --check
      - name: Test
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 test --locked

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      PLATFORMS: linux/amd64,linux/arm64
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - name: Name the artifacts
        run: |
          # Registries take lower case only.
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}"
            echo "CHARTS=oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          } >>"$GITHUB_ENV"
      - name: Build the binaries
        run: |
          docker buildx build --platform "$PLATFORMS" --output type=local,dest=rootfs .
          rootfs/linux_amd64/fluxhook --version
          mkdir dist
          for arch in amd64 arm64; do
            tar -czf "dist/fluxhook-$VERSION-linux-$arch.tar.gz" \
              -C "rootfs/linux_$arch" fluxhook LICENSE
          done
      - name: Package the chart
        run: |
          sed -i "s|^  repository: fluxhook\$|  repository: $IMAGE|" charts/fluxhook/values.yaml
          helm template charts/fluxhook | grep -F "$IMAGE:$VERSION"
          helm package charts/fluxhook --destination dist
      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      # The builder's cache makes this an image of the very binaries above.
      - name: Push the image
        run: |
          docker buildx build --platform "$PLATFORMS" --push --tag "$IMAGE:$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=$VERSION" .
      - name: Push the chart
        run: helm push "dist/fluxhook-$VERSION.tgz" "$CHARTS"
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd dist && sha256sum fluxhook-* >SHA256SUMS)
          flags=(--verify-tag --generate-notes)
          if [[ $VERSION == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dist/*
