name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test-linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: node:20-bookworm
      # The tests of process trees need a PID 1 that reaps orphans.
      options: --init
    steps:
      - uses: actions/checkout@v6
      - run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: .ci/run

  prebuild-linux:
    strategy:
      matrix:
        include:
          - { arch: x64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    # A newer compiler would tie the addon to a newer glibc than 2.28.
    container: node:20-bookworm
    steps:
      - uses: actions/checkout@v6
      - run: apt-get update && apt-get install --yes cmake
      - run: npm ci
      - run: npm test -- test/native
      - uses: actions/upload-artifact@v6
        with:
          name: linux-${{ matrix.arch }}
          path: prebuilds/linux-${{ matrix.arch }}/watchgpu.node
          if-no-files-found: error

  windows:
    # The last image whose Visual Studio node-gyp 11 knows.
    runs-on: windows-2022
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - run: npm ci
      # Unlike the install, it fails if MSVC does.
      - run: npm run build
      - run: bash test/windows/prepare.sh
      - run: node --test --test-concurrency=2 test/windows/*.test.cjs
      - uses: actions/upload-artifact@v6
        with:
          name: win32-x64
          path: prebuilds/win32-x64/watchgpu.node
          if-no-files-found: error

  pack:
    needs: [prebuild-linux, windows]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      - run: npm ci --ignore-scripts && node scripts/build-dist.cjs
      - uses: actions/download-artifact@v7
        with:
          pattern: '*-*64'
          path: prebuilds
      # Provenance is refused unless the manifest names the repository that built it.
      - run: npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
      - run: node scripts/pack.cjs
      - uses: actions/upload-artifact@v6
        with:
          name: tarball
          path: watchgpu-*.tgz
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: [test-linux, pack]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      # npm trusts this workflow by its identity, so no token is stored.
      id-token: write
    steps:
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      - uses: actions/download-artifact@v7
        with:
          name: tarball
      # There is no such file if the tag is not the package's version.
      - run: npm publish "./watchgpu-${GITHUB_REF_NAME#v}.tgz" --provenance --access public
