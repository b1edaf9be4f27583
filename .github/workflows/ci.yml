name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # Side by side, since together they could take over 20 minutes.
    strategy:
      matrix:
        steps: ["", install release]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: 1.26.x
      - uses: mamba-org/setup-micromamba@v2
      # The checks of the package and the image need root.
      - run: sudo --preserve-env env "PATH=$PATH" bash .ci/run ${{ matrix.steps }}
