name: Newest clients

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  clients:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 && rustup default 1.95
      - run: sudo apt-get update && sudo apt-get install -y tmux iproute2
      # The real clients run in user namespaces, and the browser's sandbox needs them too.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo build --locked --release
      - run: tests/clients --all --latest --jobs 2
