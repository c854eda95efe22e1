"""The spare tokens that a tokenizer keeps for later use, and giving them names."""

import json
import re

from sentencepiece import sentencepiece_model_pb2 as schema

from hubtok.artifact.store import SENTENCEPIECE_MODELS, TOKENIZER_FILES, Store

# As in <|reserved_special_token_7|>, [unused7], <unused7>, <SPECIAL_7> and [control_7]. T5's <extra_id_7> is in use.
RESERVED = re.compile(r"[<\[]\|?(?:reserved[a-z_]*|unused|special|control|placeholder|dummy|extra)_?\d+\|?[>\]]", re.I)


def with_names(store: Store, names: dict[str, str]) -> Store:
    """A tokenizer's files with these names for reserved tokens."""
    edits = {}
    for file, data in store.subset(TOKENIZER_FILES).items():
        if file in SENTENCEPIECE_MODELS:
            model = schema.ModelProto.FromString(data)
            for piece in (piece for piece in model.pieces if piece.piece in names):
                piece.piece = names[piece.piece]
            edits[file] = model.SerializeToString()
        elif file.endswith(".json"):
            quoted = re.compile(f'"({RESERVED.pattern})"', RESERVED.flags)
            edits[file] = quoted.sub(lambda found: json.dumps(names.get(found[1], found[1])), data.decode()).encode()
        elif file == "vocab.txt":
            edits[file] = RESERVED.sub(lambda found: names.get(found[0], found[0]), data.decode()).encode()
    return store.edited(edits)
