name: CI

on:
  push:
    # Not tags: the release workflow calls this one for those.
    branches: ["**"]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # .ci/run installs Debian's packages as root. Where it cannot, it skips the tests that need them.
    container:
      image: golang:1.26-bookworm
      # The tests stop many processes, which something must reap.
      options: --init
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false

      - name: Let root's git read the runner's checkout
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"

      # With no micromamba here, hack/tools.sh downloads or builds every tool but this one.
      - name: Install moto
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends pipx
          PIPX_BIN_DIR="$PWD/.tools/bin" pipx install 'moto[server]==5.*'

      - run: bash .ci/run
