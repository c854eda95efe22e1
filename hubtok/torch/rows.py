"""How a model follows its new tokenizer: the rows of its tensors, and the sizes and ids in its configs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch

from hubtok.errors import InputError
from hubtok.families import family_of
from hubtok.records import JsonObject
from hubtok.tokenizer.spec import GROWN, tokens_hash
from hubtok.torch.extension import StoredExtension
from hubtok.torch.skeleton import cannot_change, skeleton, tensors_of, token_axes, trace

_BLOCK = 4096  # rows that are summed at once
_TRIED_IDS = 8


def _mean(rows: torch.Tensor) -> torch.Tensor:
    """The mean row, summed in float32 at least. Of whole numbers, such as the experts of a token, the first row."""
    if not rows.is_floating_point():
        return rows[0]
    sums = [block.sum(0, dtype=torch.promote_types(rows.dtype, torch.float32)) for block in torch.split(rows, _BLOCK)]
    return (torch.stack(sums).sum(0) / len(rows)).to(rows.dtype)


def _token_layer(model: Any, extension: StoredExtension) -> Any:
    """The layer whose rows are the tokenizer's ids: a CTC model's head, or any other's embeddings."""
    if extension.blank is None:
        try:
            return model.get_input_embeddings()
        except NotImplementedError:
            raise InputError(
                f"{extension.name} is a subword tokenizer, and a {type(model).__name__} has no token embeddings."
            ) from None
    if not hasattr(model.config, "ctc_loss_reduction") or not hasattr(model, "lm_head"):
        raise InputError(
            f"{extension.name} is a CTC vocabulary, and a {type(model).__name__} has no CTC head named lm_head. "
            "Load the base with AutoModelForCTC."
        )
    if model.config.pad_token_id != extension.blank:
        raise InputError(
            f"The model's blank is id {model.config.pad_token_id}, and that of {extension.name} is "
            f"{extension.blank}. Load the base's model, or correct its pad_token_id."
        )
    return model.lm_head


def _not_plain(name: str) -> InputError:
    return InputError(
        f"The model's {name} is quantized, sharded, offloaded or wrapped by an adapter. "
        "Grow the plain model, save it, and load that in the way you need."
    )


def count_rows(model: Any, extension: StoredExtension) -> int:
    """For how many tokens the model has rows. A table may have a few more, as Llama 3.2 Vision's embeddings do."""
    layer = _token_layer(model, extension)
    if not isinstance(layer, torch.nn.Embedding | torch.nn.Linear):
        raise _not_plain("layer of tokens")
    return min(len(layer.weight), getattr(model.config.get_text_config(), "vocab_size", None) or len(layer.weight))


@dataclass(frozen=True)
class RowChange:
    """What becomes of a model's rows. It is made alike in a loaded model and in a model's files."""

    model: Any  # loaded, or a skeleton
    extension: StoredExtension
    rows: int
    kept: int  # how many of those are in use
    origins: list[int | list[int]]  # for each new row the old one, or those that it is the mean of; [] for all in use
    moves_ids: bool

    @property
    def record(self) -> JsonObject:
        """For the config, so that the change is not made twice. Each language's adapter has a record of its own."""
        extension = self.extension
        key = f"{GROWN}_{extension.language}" if extension.language else GROWN
        return {key: {"size": extension.size, "sha256": tokens_hash(extension.tokens, extension.size)}}

    def tensor(self, tensor: torch.Tensor, axis: int) -> torch.Tensor:
        """A tensor with its new rows. A CTC head's new biases are its least, so that those tokens start unlikely."""
        old = tensor.movedim(axis, 0)
        origins = [*self.origins, *range(self.rows, len(old))]
        made = {number: one for number, one in enumerate(origins) if isinstance(one, list) or one >= len(old)}
        index = [0 if number in made else origin for number, origin in enumerate(origins)]
        result = tensor.index_select(axis, torch.tensor(index, device=tensor.device))
        is_ctc_bias = self.extension.blank is not None and old.ndim == 1
        default = None
        for number, origin in made.items():
            parts = [part for part in origin if part < self.kept] if isinstance(origin, list) else []
            if default is None and not parts:
                default = old[: self.kept].min() if is_ctc_bias else _mean(old[: self.kept])
            result.movedim(axis, 0)[number] = _mean(old[parts]) if parts else default  # type: ignore[assignment]
        return result

    def _parts(self, config: Any) -> Iterator[JsonObject]:
        """The settings of a config and of those inside it, but for any that have another vocabulary."""
        settings = config if isinstance(config, dict) else vars(config)
        yield settings
        for value in settings.values():
            is_config = isinstance(value, dict) or hasattr(value, "get_text_config")
            inner = {} if not is_config else value if isinstance(value, dict) else vars(value)
            if inner and inner.get("vocab_size") in (None, self.rows):
                yield from self._parts(inner)

    def edit(self, *configs: Any) -> None:
        """Give configs, loaded or as JSON, the new size and the new ids."""
        tokens = {token: number for number, token in self.extension.tokens.items()}
        family = family_of(vars(self.model.config), tokens)
        edits = []
        for settings in {id(part): part for config in configs for part in self._parts(config)}.values():
            sizes = [key for key, value in settings.items() if "vocab_size" in str(key) and value == self.rows]
            ids = family.renumbered(settings, self.extension.new_ids) if self.moves_ids else {}
            named = family.completed(settings | ids, tokens)
            edits.append((settings, dict.fromkeys(sizes, len(self.origins)) | ids | named))
        for settings, values in edits:
            settings.update(values)

    @cached_property
    def before(self) -> Any:
        return skeleton(self.model)

    @cached_property
    def after(self) -> Any:
        return skeleton(self.model, self.edit)

    @cached_property
    def axes(self) -> dict[str, int]:
        """The name of each tensor that has a row for each token, with the axis of those rows."""
        larger = replace(self, origins=[0] * (self.rows + 1), moves_ids=False)
        axes = token_axes(self.before, larger.after, 1)
        if len(self.origins) != self.rows and (uneven := token_axes(self.before, self.after, self._gain).keys() ^ axes):
            raise cannot_change(min(uneven))
        own = _token_layer(self.model, self.extension)
        for name, layer in self.model.named_modules():
            is_table = layer is own or (isinstance(layer, torch.nn.Embedding) and "embed_tokens" in name.split(".")[-1])
            if is_table and f"{name}.weight" not in axes:
                raise InputError(
                    f"The model's config does not give {name} the size of its vocabulary, so that table cannot be "
                    "grown. It may be a second table, for other ids."
                )
        return axes

    @property
    def _gain(self) -> int:
        return len(self.origins) - self.rows

    def check(self) -> None:
        """Refuse a model that would not give its old results with its new rows. BART needs its eos after a text."""
        axes = self.axes
        if self.extension.blank is not None or not (self.moves_ids or self._gain):
            return
        new_ids = self.extension.new_ids
        config = self.model.config.to_dict()
        named = {number for _, number in family_of(config).named_ids(config)}
        ordinary = [old for old in new_ids if old < self.kept and old not in named]
        eos = getattr(self.model.config, "eos_token_id", None)
        ids = ordinary[:: -max(len(ordinary) // _TRIED_IDS, 1)] + (
            [eos] if isinstance(eos, int) and eos in new_ids else []
        )
        was, now = trace(skeleton(self.model), axes, ids), trace(self.after, axes, [new_ids[old] for old in ids])
        name = type(self.model).__name__
        if was is None and self.moves_ids:
            raise InputError(f"A {name} does not run on ids alone, so hubtok cannot tell that its ids may move.")
        if was is not None and (now is None or was.shape != now.shape or not was.allclose(now, 0, 0, equal_nan=True)):
            raise InputError(
                f"A {name} does more with an id than look up its rows, as one does that hashes ids or counts positions "
                f"from its pad id. With {self.extension.name} it would give other results. Keep its own tokenizer."
            )

    @torch.no_grad()
    def apply(self) -> None:
        """Change the loaded model. Tensors change in place, so that whatever shares one still does."""
        model = self.model
        own, plain = tensors_of(model), tensors_of(self.before)
        for name in self.axes:
            tensor = own.get(name)
            is_whole = tensor is not None and not tensor.is_meta and tensor.shape == plain[name].shape
            if not is_whole or (plain[name].is_floating_point() and own[name].element_size() < 2):
                raise _not_plain(name)
        self.check()
        skeletons = self.before, self.after  # which are made from the config as it is now
        configs = [layer.config for layer in model.modules() if hasattr(getattr(layer, "config", 0), "get_text_config")]
        self.edit(*configs, *filter(None, [getattr(model, "generation_config", None)]))
        for tensor, axis in {own[name]: axis for name, axis in self.axes.items()}.items():
            tensor.data = self.tensor(tensor.data, axis)
            tensor.grad = None
        before, after = (dict(one.named_modules(remove_duplicate=False)) for one in skeletons)
        for name, layer in ((name, layer) for name, layer in model.named_modules() if name in before):
            for key, was in vars(before[name]).items():  # a layer's own notes, such as `num_embeddings`
                if type(was) is int and vars(layer).get(key) == was:
                    setattr(layer, key, vars(after[name])[key])
