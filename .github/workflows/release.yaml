# A tag vX.Y.Z publishes the image and the chart to this repository's GitHub registry, and the binaries as a release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  checks:
    uses: ./.github/workflows/checks.yaml

  nightly:
    uses: ./.github/workflows/nightly.yaml

  build:
    needs: [checks, nightly]
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Build
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH"
          echo "IMAGE=$image" >>"$GITHUB_ENV"
          make image IMAGE="$image"
          tar -czf "drover-${GITHUB_REF_NAME#v}-linux-$ARCH.tar.gz" LICENSE -C target/release drover
      - name: Check that the tag is the version
        run: test "$(target/release/drover --version)" = "drover ${GITHUB_REF_NAME#v}"
      - name: Push the image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$IMAGE"
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.arch }}
          path: drover-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          pattern: binary-*
          path: dist
          merge-multiple: true
      - name: Join the images, and point the chart and the manifests at them
        run: |
          version=${GITHUB_REF_NAME#v}
          repository=ghcr.io/${GITHUB_REPOSITORY,,}
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$repository:$version" "$repository:$version"-{amd64,arm64}
          sed -i -e '/# No image is published/d' -e "s|^  repository: drover$|  repository: $repository|" charts/drover/values.yaml
          sed -i "s|image: drover:|image: $repository:|" deploy/base/deployment.yaml
          tests/sandbox/tools -- kubectl kustomize deploy/base >dist/install.yaml
          tests/sandbox/tools -- helm package charts/drover --destination dist
          tests/sandbox/tools -- helm push "dist/drover-$version.tgz" "oci://$repository/charts"
      - name: Release
        working-directory: dist
        run: |
          sha256sum -- * >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./* ../SHA256SUMS
