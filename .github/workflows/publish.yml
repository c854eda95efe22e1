# Publishes the three main recipes. docs/publishing.md says how to set it up:
# either a secret HF_TOKEN, or trusted publishing and a variable HF_OWNER.
name: Publish

on:
  schedule:
    - cron: "23 4 * * 1" # Mondays, 04:23 UTC
  workflow_dispatch:
    inputs:
      dry-run:
        description: Show what would change, and send nothing
        type: boolean
        default: false
      force:
        description: Rebuild though nothing changed
        type: boolean
        default: false

permissions: {}

concurrency:
  group: publish
  cancel-in-progress: false

jobs:
  publish:
    name: ${{ matrix.recipe }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      id-token: write # for trusted publishing only; remove it if you use HF_TOKEN
    strategy:
      fail-fast: false
      matrix:
        include:
          - { recipe: recipes/ami-ctc.yaml, repo: wav2vec2-ctc-ami-tokenizer }
          - { recipe: recipes/marathi-bpe.yaml, repo: marathi-bpe-tokenizer }
          - { recipe: recipes/gpt2-prefix.yaml, repo: gpt2-prefix-table }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./
        with:
          recipe: ${{ matrix.recipe }}
          token: ${{ secrets.HF_TOKEN }}
          oidc-resource: ${{ vars.HF_OWNER && format('{0}/{1}', vars.HF_OWNER, matrix.repo) || '' }}
          read-token: ${{ secrets.HUBTOK_READ_TOKEN }}
          dry-run: ${{ inputs.dry-run || false }}
          force: ${{ inputs.force || false }}
