name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  windows:
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.100
      - run: cargo test --locked --workspace --test suite
      - run: cargo build --release --locked --bin melbis-mcp
        env:
          # The executable then needs no Visual C++ runtime.
          RUSTFLAGS: -C target-feature=+crt-static
      - uses: actions/upload-artifact@v4
        with:
          name: windows
          path: target/release/melbis-mcp.exe

  archives:
    needs: windows
    # The oldest image, so that the Linux executable requires the oldest glibc.
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: windows
          path: target/windows
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends zip
      - run: rustup default 1.100
      - run: cargo xtask dist target/windows/melbis-mcp.exe
      - run: gh release create "$GITHUB_REF_NAME" --notes-file CHANGELOG.md target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
