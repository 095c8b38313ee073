name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

env:
  GH_TOKEN: ${{ github.token }}
  GH_REPO: ${{ github.repository }}

jobs:
  check:
    strategy:
      matrix:
        script: [.ci/run, .ci/release]
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
    env:
      GH_TOKEN: ""
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # One check installs from this clone, and another picks a commit from its history.
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@add3a49764cedee8ee24e82dfde87f5bc2914462 # v2.0.7
      - run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      # Some checks run in a network namespace, which Ubuntu denies to ordinary users.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: ${{ matrix.script }}

  draft:
    needs: check
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: The tag is the version that the action will ask for
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: bash action/sources.sh > SOURCES
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes SOURCES

  build:
    needs: draft
    strategy:
      matrix:
        # The oldest Linux at hand, as a binary needs a C library as new as its builder's.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: bash action/build.sh
        env:
          GH_TOKEN: ""
          # What `review init --github` puts in a workflow.
          REVIEW_RELEASE_ACTION: ${{ github.repository }}@${{ github.sha }}
      - run: |
          cp "$RUNNER_TEMP/review-binary/bin/review" "review-$RUNNER_OS-$RUNNER_ARCH"
          gh release upload "$GITHUB_REF_NAME" "review-$RUNNER_OS-$RUNNER_ARCH"

  publish:
    needs: build
    runs-on: ubuntu-latest
    steps:
      - run: |
          gh release download "$GITHUB_REF_NAME"
          sha256sum SOURCES review-* > SHA256SUMS
          gh release upload "$GITHUB_REF_NAME" SHA256SUMS
          gh release edit "$GITHUB_REF_NAME" --draft=false
