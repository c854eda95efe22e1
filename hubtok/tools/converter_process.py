"""Runs as a process of its own: llama.cpp's converter, unedited, with what it cannot know set in memory.

Its arguments are JSON with a `pre` and the `keys` under tokenizer.ggml, the converter's path, and the converter's own.
"""

import json
import os
import sys
import threading
from contextlib import suppress
from importlib import import_module
from typing import Any


def _name_the_pre_tokenizer(classes: list[Any], pre: str) -> None:
    """The converter knows a pre-tokenizer by a hash of some ids, and prefers any tokenizer.model to tokenizer.json."""

    def no_such_file(*arguments: object, **settings: object) -> None:
        raise FileNotFoundError("the tokenizer is byte-level BPE")

    owners = [one for one in classes if isinstance(one, type) and "get_vocab_base_pre" in vars(one)]
    if not owners:
        sys.exit("it has no get_vocab_base_pre, so it is not a convert_hf_to_gguf.py that hubtok knows")
    for owner in owners:
        owner.get_vocab_base_pre = lambda self, tokenizer: pre  # type: ignore[attr-defined]
        owner._set_vocab_sentencepiece = no_such_file  # type: ignore[attr-defined]


def _set_keys_last(gguf: Any, keys: dict[str, int]) -> None:
    """Put the keys in place of the converter's own, just before it writes the file."""
    write_header = gguf.GGUFWriter.write_header_to_file

    def with_keys(writer: Any, *arguments: object, **settings: object) -> None:
        for key, value in keys.items():
            name = f"tokenizer.ggml.{key}"
            writer.kv_data[0].pop(name, None)
            (writer.add_bool if isinstance(value, bool) else writer.add_uint32)(name, value)
        write_header(writer, *arguments, **settings)

    gguf.GGUFWriter.write_header_to_file = with_keys


def _end_with_the_parent() -> None:
    """Its input ends only when hubtok does, as after a kill. Then the half-written file goes too."""
    os.read(0, 1)
    with suppress(OSError):
        os.unlink(sys.argv[-1])
    os._exit(1)


def main() -> None:
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    settings = json.loads(sys.argv[1])
    sys.argv = sys.argv[2:]
    sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[0])))
    sys.dont_write_bytecode = True  # the user's copy stays as it is
    converter = vars(import_module(os.path.basename(sys.argv[0]).removesuffix(".py")))
    if settings["pre"]:  # older copies have their classes in the script itself
        in_package = vars(sys.modules["conversion.base"]) if "conversion.base" in sys.modules else {}
        _name_the_pre_tokenizer([*converter.values(), *in_package.values()], settings["pre"])
    _set_keys_last(sys.modules["gguf"], settings["keys"])
    converter["main"]()


if __name__ == "__main__":
    main()
