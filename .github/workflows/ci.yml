name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "41 3 * * 2" # nothing is locked, so this meets the newest libraries, as users do

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        target: [test, bounds, compat, slow, act] # `toolkits` needs corpora that are not in the repository
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - if: contains(fromJSON('["compat", "act"]'), matrix.target)
        uses: mamba-org/setup-micromamba@v3
      - run: make ${{ matrix.target }}
        env:
          HUBTOK_NO_SKIPS: "1"

  other-systems:
    name: test (${{ matrix.os }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-latest, scripts: .venv/bin }
          - { os: windows-latest, scripts: .venv/Scripts }
    defaults:
      run:
        shell: bash
    env:
      SCRIPTS: ${{ matrix.scripts }}
    steps: # the Makefile needs make, and a POSIX layout of .venv
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install
        run: |
          python -m venv .venv
          "$SCRIPTS/python" -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
      - name: Test
        run: |
          "$SCRIPTS/python" -m pytest --numprocesses auto --maxprocesses 4 -m "not slow"
