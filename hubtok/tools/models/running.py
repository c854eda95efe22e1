"""`hubtok compare --weights`: run models on a text, for what their tokenizers have done to them."""

import math
from typing import Any

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from hubtok.artifact.store import MODEL_CONFIG, Store
from hubtok.display import shortened
from hubtok.errors import InputError, UnreadableError
from hubtok.progress import Reporter
from hubtok.records import JsonObject
from hubtok.tokenizer.consumer import Consumer, Loaded
from hubtok.tokenizer.measure import leading, lost_in
from hubtok.tools.models.files import model_files, on_disk, unloaded

_CHARACTERS = 12_000  # of the text, in all
_LONGEST_ROW = 1000
_WINDOW = 256  # tokens


def _load(store: Store) -> Any:
    files = model_files(store)
    folder = on_disk(store, [MODEL_CONFIG, *files.weights, *filter(None, [files.index_file])])
    model = unloaded(folder, store.name)
    if model.main_input_name != "input_ids":
        raise InputError(f"{store.name} is a {type(model).__name__}, which does not read text. Leave out --weights.")
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    try:
        model = type(model).from_pretrained(folder, dtype="auto" if torch.cuda.is_available() else torch.float32)
    except Exception as error:  # a damaged file can raise anything
        raise UnreadableError(
            f"transformers cannot load the model {store.name}: {shortened(str(error), 300)}"
        ) from None
    return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()


def _bits_per_byte(model: Any, tokenizer: Loaded, rows: list[str]) -> float | None:
    """Each row is predicted after the bos, or else the eos. Text that is lost is not predicted, so it has no figure."""
    description = tokenizer.description
    start = description.vocab.get(description.roles.get("bos") or description.roles.get("eos", ""))
    encoded = tokenizer.encode(rows)
    if start is None or lost_in(rows, encoded):
        return None
    nats = 0.0
    for window in (row[at : at + _WINDOW] for row in encoded.ids for at in range(0, len(row), _WINDOW)):
        ids = torch.tensor([start, *window], device=model.device)
        logits = model(input_ids=ids[None, :-1]).logits[0].float()
        nats += torch.nn.functional.cross_entropy(logits, ids[1:], reduction="sum").item()
    return round(nats / math.log(2) / len("".join(rows).encode()), 4)


def _embeddings(model: Any, tokenizer: Loaded, rows: list[str]) -> torch.Tensor:
    """For each row, the mean of the encoder's last hidden states."""
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
    batches = (torch.tensor([ids[:_WINDOW]], device=model.device) for ids in tokenizer.ids(rows, True))
    return torch.stack([encoder(input_ids=ids)[0][0].float().mean(0).cpu() for ids in batches])


@torch.no_grad()
def run_models(stores: list[Store], rows: list[str], consumer: Consumer, reporter: Reporter) -> dict[str, JsonObject]:
    """Each model's figures on the first rows. One model is held at a time."""
    rows = leading(rows, _CHARACTERS, _LONGEST_ROW)
    figures: dict[str, JsonObject] = {}
    first = None
    for number, store in enumerate(stores):
        reporter.progress("Running", number, len(stores))
        model, tokenizer = _load(store), consumer.load(store)
        own = figures[store.name] = {"rows_run": len(rows), "bits_per_byte": None, "agreement": None}
        if type(model).__name__ in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values():
            own["bits_per_byte"] = _bits_per_byte(model, tokenizer, rows)
        else:
            embeddings = _embeddings(model, tokenizer, rows)
            first = embeddings if number == 0 else first
            if first is not None and first.shape == embeddings.shape:
                cosines = torch.cosine_similarity(first, embeddings)
                own |= {"agreement": round(cosines.mean().item(), 4), "least_agreement": round(cosines.min().item(), 4)}
        del model
    return figures
