name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      # The lab and the mover's tests of ownership need root.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run
