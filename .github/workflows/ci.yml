name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 45
    env:
      CCACHE_DIR: /tmp/ccache
      CCACHE_MAXSIZE: 1G
    steps:
      - name: Install what the actions need
        run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git zstd
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the linter compares with the last release
      - uses: mamba-org/setup-micromamba@v2 # for PoCL
      - uses: actions/cache@v4
        with:
          path: /tmp/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: git config --global safe.directory "$GITHUB_WORKSPACE" && .ci/run
