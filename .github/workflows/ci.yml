name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      # The real clients run in user namespaces, and the browser's sandbox needs them too.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --component clippy && rustup default 1.95
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: tests/run
        env:
          CHROMIUM: /Applications/Google Chrome.app/Contents/MacOS/Google Chrome
