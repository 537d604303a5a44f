#!/bin/sh
# Wraps rustc for workspace crates only, so that the fuzzer is guided by their code and not by the dependencies.
exec "$@" \
    -C passes=sancov-module \
    -C llvm-args=-sanitizer-coverage-level=4 \
    -C llvm-args=-sanitizer-coverage-inline-8bit-counters \
    -C llvm-args=-sanitizer-coverage-pc-table \
    -C llvm-args=-sanitizer-coverage-trace-compares \
    -C opt-level=1 -C debug-assertions -C overflow-checks -C strip=none \
    -C link-arg=/usr/lib/llvm-19/lib/libFuzzer.a -C link-arg=-lstdc++
