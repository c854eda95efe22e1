name: hubtok
description: Build a tokenizer from a recipe, verify it, and publish it to the Hugging Face Hub. Or check any tokenizer.

inputs:
  recipe:
    description: The recipe's path. Give this or `verify`.
    default: ""
  verify:
    description: A folder, a Hub id or a GGUF file to check, in place of running a recipe.
    default: ""
  text:
    description: With `verify`, text that the tokenizer must be able to write.
    default: ""
  against:
    description: With `verify`, a tokenizer that must give the same ids.
    default: ""
  token:
    description: A Hub token that may write. Leave it out for trusted publishing.
    default: ""
  oidc-resource:
    description: For trusted publishing, the existing repo as owner/name. Ignored if there is a token.
    default: ""
  read-token:
    description: A token for gated or private input, which trusted publishing cannot read.
    default: ""
  set:
    description: Overrides of the recipe, one KEY=VALUE a line.
    default: ""
  dry-run:
    description: Show what would change, and send nothing.
    default: "false"
  force:
    description: Rebuild though nothing changed, and discard edits to built files.
    default: "false"
  allow-id-change:
    description: Publish even if that breaks trained models.
    default: "false"
  cache-counts:
    description: Keep the corpus's counts between runs. They hold its words and a sample of its rows, which any workflow of the repository can then read, a pull request's too.
    default: "false"
  python-version:
    description: The Python to run on, 3.11 or newer.
    default: "3.11"

outputs:
  status:
    description: published, up-to-date, pull-request, dry-run, refused or failed. With `verify`, passed, incomplete, errors or failed.
    value: ${{ steps.run.outputs.status }}
  url:
    description: The repo, or the pull request.
    value: ${{ steps.run.outputs.url }}
  commit:
    description: The commit that holds the files.
    value: ${{ steps.run.outputs.commit }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false # the job's later steps keep the Python that they had
    - id: paths
      name: Find Python, and name the caches
      shell: bash
      env:
        RECIPE: ${{ inputs.recipe }}
        OVERRIDES: ${{ inputs.set }}
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        python="$RUNNER_TEMP/hubtok/bin/python"
        libraries="${LD_LIBRARY_PATH:-}"
        case "$RUNNER_OS" in
          Windows) python="$RUNNER_TEMP/hubtok/Scripts/python.exe" ;;
          # Python looks for libpython where a hosted runner keeps it. A container or another runner has it elsewhere.
          Linux) libraries="${PYTHON%/bin/*}/lib${libraries:+:$libraries}" ;;
        esac
        mkdir -p "$RUNNER_TEMP/hubtok-kernels" "$RUNNER_TEMP/hubtok-counts" # not every run fills them
        echo "python=$python" >> "$GITHUB_OUTPUT"
        echo "libraries=$libraries" >> "$GITHUB_OUTPUT"
        job=$(cat "$GITHUB_ACTION_PATH/hubtok/version.py" - <<< "$PYTHON $RECIPE $OVERRIDES" | cksum)
        echo "job=$RUNNER_OS-${job%% *}" >> "$GITHUB_OUTPUT"
    # A saved cache never changes, so each run saves its own, and restores the latest.
    - name: Keep the compiled kernels
      if: inputs.recipe != ''
      uses: actions/cache@v6
      with:
        path: ${{ runner.temp }}/hubtok-kernels
        key: hubtok-kernels-${{ steps.paths.outputs.job }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: hubtok-kernels-${{ steps.paths.outputs.job }}-
    - name: Keep the counts
      if: inputs.cache-counts == 'true'
      uses: actions/cache@v6
      with:
        path: ${{ runner.temp }}/hubtok-counts
        key: hubtok-counts-${{ steps.paths.outputs.job }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: hubtok-counts-${{ steps.paths.outputs.job }}-
    - id: install
      name: Install hubtok
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        VENV_PYTHON: ${{ steps.paths.outputs.python }}
        LD_LIBRARY_PATH: ${{ steps.paths.outputs.libraries }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/hubtok"
        "$VENV_PYTHON" -m pip install --quiet --disable-pip-version-check "${GITHUB_ACTION_PATH}[xlsx,numbers]"
    - id: run
      name: Run hubtok
      shell: bash
      env:
        VENV_PYTHON: ${{ steps.paths.outputs.python }}
        LD_LIBRARY_PATH: ${{ steps.paths.outputs.libraries }}
        PYTHONUTF8: "1" # on Windows a pipe gets a code page that lacks most scripts
        MSYS2_ARG_CONV_EXCL: "*" # and Git Bash rewrites arguments that look like paths
        RECIPE: ${{ inputs.recipe }}
        VERIFY: ${{ inputs.verify }}
        TEXT: ${{ inputs.text }}
        AGAINST: ${{ inputs.against }}
        TOKEN: ${{ inputs.token }}
        OIDC_RESOURCE: ${{ inputs.oidc-resource }}
        READ_TOKEN: ${{ inputs.read-token }}
        OVERRIDES: ${{ inputs.set }}
        DRY_RUN: ${{ inputs.dry-run }}
        FORCE: ${{ inputs.force }}
        ALLOW_ID_CHANGE: ${{ inputs.allow-id-change }}
        CACHE_COUNTS: ${{ inputs.cache-counts }}
        NUMBA_CACHE_DIR: ${{ runner.temp }}/hubtok-kernels
      run: |
        if [ -n "$TOKEN" ]; then
          export HF_TOKEN="$TOKEN"
          unset HF_OIDC_RESOURCE # it would override the token
        elif [ -n "$OIDC_RESOURCE" ]; then
          export HF_OIDC_RESOURCE="$OIDC_RESOURCE"
        fi
        if [ -n "$READ_TOKEN" ]; then export HUBTOK_READ_TOKEN="$READ_TOKEN"; fi

        is_on() {
          case "$2" in
            true | True | TRUE) ;;
            false | False | FALSE | "") return 1 ;;
            *) echo "The input $1 must be true or false." >&2 && exit 2 ;;
          esac
        }
        if is_on cache-counts "$CACHE_COUNTS"; then export HUBTOK_CACHE="$RUNNER_TEMP/hubtok-counts"; fi
        flags=(--json)
        if is_on dry-run "$DRY_RUN"; then flags+=(--dry-run); fi
        if is_on force "$FORCE"; then flags+=(--force); fi
        if is_on allow-id-change "$ALLOW_ID_CHANGE"; then flags+=(--allow-id-change); fi
        while IFS= read -r line; do
          if [ -n "$line" ]; then flags+=("--set=$line"); fi
        done <<< "$OVERRIDES"

        if [ -n "$RECIPE" ] && [ -z "$VERIFY$TEXT$AGAINST" ]; then
          command=(run "${flags[@]}" -- "$RECIPE")
        elif [ -n "$VERIFY" ] && [ -z "$RECIPE" ] && [ "${#flags[@]}" = 1 ]; then
          command=(verify --json ${TEXT:+"--text=$TEXT"} ${AGAINST:+"--against=$AGAINST"} -- "$VERIFY")
        else
          echo "Give either recipe, or verify with no inputs but text, against and a token." >&2 && exit 2
        fi
        "$VENV_PYTHON" -P -m hubtok "${command[@]}" | "$VENV_PYTHON" -P -m hubtok.cli.github
