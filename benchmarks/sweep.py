"""`hubtok sweep` beside a build of each combination, each followed by the same scoring.

As a script, this is that scoring: `python sweep.py RECIPE FOLDER` prints the measurements of the built folder.
"""

import json
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryFile

from harness import DATA, WORK, Rows, once

SIZES = [5000, 16000, 32000]
SEGMENTATIONS = ["merges", "shortest"]


def score_folder(recipe_file: str, folder: str) -> None:
    """Score a built tokenizer with the sweep's own code. The build has left its counts in the cache."""
    import hubtok
    from hubtok.kinds import KINDS
    from hubtok.parallel import available_cores
    from hubtok.stages.kind import Context
    from hubtok.tokenizer.consumer import Consumer
    from hubtok.tools.sweep.encoders import encoder_of_files
    from hubtok.tools.sweep.scoring import read_texts, score

    recipe = hubtok.load_recipe(recipe_file)
    stages = KINDS[recipe.kind].stages(recipe)
    context = Context(hubtok.Reporter(), Consumer(), available_cores())
    pinned = stages.pin(recipe, context)
    encoder = encoder_of_files({path.name: path.read_bytes() for path in Path(folder).iterdir()})
    with TemporaryFile() as file:
        texts = read_texts(pinned.corpus, stages.count(recipe, pinned, context).stats, file, context.reporter)
        print(json.dumps(score(encoder, texts).measurements))


def _recipe(name: str, pattern: str) -> Path:
    keys = {"kind": "marathi-bpe", "dataset": DATA / pattern, "heldout": DATA / "marathi/heldout.jsonl.gz"}
    path = Path(WORK.name, f"{name}.yaml")
    path.write_text(json.dumps(keys | {"repo": name}, default=str))
    return path


def _hubtok(*arguments: object) -> list[object]:
    return ["-m", "hubtok", *arguments, "--json", "--quiet"]


def sweep_rows() -> Rows:
    """Each side starts with an empty cache of counts. The builds share theirs, as a user's would."""
    yield ["Three sizes, two segmentations", "Seconds", "Share of the builds'", "Peak MB"]
    both = f"options.segmentation={','.join(SEGMENTATIONS)}"
    few = _recipe("few", "marathi/first1000.jsonl.gz")
    once(_hubtok("sweep", few, "--vary", both), lines=True)  # so that no timing includes compiling

    recipe = _recipe("swept", "marathi/train-*.jsonl.gz")
    sizes = f"options.vocab_size={','.join(map(str, SIZES))}"
    swept = once(_hubtok("sweep", recipe, "--vary", sizes, "--vary", both), lines=True)
    scores = {tuple(line["overrides"].values()): line["measurements"]["bits_per_byte"] for line in swept.output}

    usages = []
    cache = str(Path(WORK.name, "cache-of-builds"))
    for size, segmentation in product(SIZES, SEGMENTATIONS):
        settings = ["--set", f"options.vocab_size={size}", "--set", f"options.segmentation={segmentation}"]
        built = once(_hubtok("build", recipe, "--out", WORK.name, *settings), HUBTOK_CACHE=cache)
        scored = once([__file__, recipe, built.output["folder"]], HUBTOK_CACHE=cache)
        if scored.output["bits_per_byte"] != scores[str(size), segmentation]:
            sys.exit(f"{size} tokens, {segmentation}: the sweep's score is not the build's.")
        usages += [built, scored]

    seconds = sum(usage.seconds for usage in usages)
    yield ["Six builds, each then scored", seconds, 1.0, round(max(usage.peak_mb for usage in usages))]
    yield ["`hubtok sweep`", swept.seconds, swept.seconds / seconds, round(swept.peak_mb)]


if __name__ == "__main__":
    score_folder(*sys.argv[1:])
