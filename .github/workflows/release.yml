name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  archive:
    strategy:
      matrix:
        include:
          # Built on Debian 12, the binary asks for no newer glibc than Ubuntu 22.04 has.
          - { runner: ubuntu-24.04, container: "rust:1.95-bookworm" }
          - { runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm" }
          - { runner: macos-15-intel, container: "" }
          - { runner: macos-15, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 && rustup default 1.95
      - run: .ci/package
      - name: The tag names this version
        run: test "$(target/dist/supervise --version)" = "supervise ${GITHUB_REF_NAME#v}"
      - name: glibc 2.35 is enough
        if: matrix.container
        run: test "$( (echo GLIBC_2.35; objdump -T target/dist/supervise) | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)" = GLIBC_2.35
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/archives/

  draft:
    needs: archive
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --repo "$GITHUB_REPOSITORY" supervise-*
        env:
          GH_TOKEN: ${{ github.token }}
