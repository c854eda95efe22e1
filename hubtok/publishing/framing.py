"""Tell whose post-processor a published tokenizer.json has: the step that puts bos and eos round a text."""

from typing import Any, NamedTuple

from hubtok.artifact.manifest import Manifest
from hubtok.artifact.tokenizer_json import steps


class _Frame(NamedTuple):
    """The ids that a single text gets before and after its own."""

    before: list[int]
    after: list[int]


def _frame(post_processor: Any) -> _Frame | None:
    """The frame of a post-processor that has one template. None for any other, and for a damaged one."""
    try:
        (template,) = (step for step in steps(post_processor) if step["type"] != "ByteLevel")
        frame = _Frame([], [])
        side = frame.before
        for item in template["single"]:
            if "Sequence" in item:
                side = frame.after
            else:
                side.extend(template["special_tokens"][item["SpecialToken"]["id"]]["ids"])
    except (KeyError, TypeError, ValueError):
        return None
    return frame


def _was_asked_for(frame: _Frame | None, earlier: Manifest | None) -> bool:
    """Whether the recipe of the previous publish asked for a frame of this shape."""
    if frame is None or earlier is None:
        return False
    options = earlier.recipe.get("options", {})
    asked = (bool(options.get("add_bos")), bool(options.get("add_eos")))
    return any(asked) and asked == (bool(frame.before), bool(frame.after))


def is_persons_post_processor(published: Any, built: Any, earlier: Manifest | None) -> bool:
    """Whether a post-processor, in a tokenizer.json that a person has edited, is to be kept.

    Where the build has one too, the person's stays if it gives a single text the same tokens. It may treat pairs in
    its own way, which a recipe cannot say.
    """
    if not published or published == built:
        return False
    frame = _frame(published)
    if built:
        return frame is not None and frame == _frame(built)
    return not _was_asked_for(frame, earlier)
