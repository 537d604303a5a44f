name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/setup-node@v4
        with:
          node-version: 26
      - run: rustup default 1.100 && rustup component add clippy rustfmt
      # Root installs the Debian packages, and lets the tests act as a second OS user.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" bash .ci/run

  # The tests that need no Linux service.
  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.100
      - run: cargo test --locked --workspace --test suite
