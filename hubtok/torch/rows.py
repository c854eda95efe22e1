"""The layers of a model that have a row for each token: finding them, and giving them another tokenizer's rows."""

import copy
from collections.abc import Iterator
from typing import Any

import torch

from hubtok.errors import InputError
from hubtok.families import family_of
from hubtok.torch.extension import StoredExtension


def _mean(rows: torch.Tensor) -> torch.Tensor:
    """The mean row, summed in float32 at least."""
    return rows.mean(0, dtype=torch.promote_types(rows.dtype, torch.float32)).to(rows.dtype)


def _lengthen(tensor: torch.Tensor, rows: int, axis: int = 0) -> None:
    """Append rows of zeros in place, so that whatever shares the tensor still does."""
    shape = list(tensor.shape)
    shape[axis] = rows - shape[axis]
    if shape[axis] > 0:
        tensor.data = torch.cat([tensor.data, tensor.new_zeros(shape)], axis)
        tensor.grad = None


def _with_rows(tensor: torch.Tensor, axis: int, base_ids: list[int | list[int]], kept: int) -> torch.Tensor:
    """A tensor with a row for each of `base_ids`. A token with no parts, or with no row, gets the mean of all rows.

    Whole numbers, such as the experts that a token goes to, are copied from the first part.
    """
    old = tensor.movedim(axis, 0)
    combine = _mean if old.is_floating_point() else lambda rows: rows[0]
    has_row = [isinstance(origin, int) and origin < len(old) for origin in base_ids]
    index = [origin if is_there else 0 for origin, is_there in zip(base_ids, has_row, strict=True)]
    result = tensor.index_select(axis, torch.tensor(index, device=tensor.device))
    new = result.movedim(axis, 0)
    average = None if all(has_row) else combine(old[:kept])
    for number, origin in enumerate(base_ids):
        if not has_row[number]:
            parts = [part for part in origin if part < kept] if isinstance(origin, list) else []
            new[number] = combine(old[parts]) if parts else average  # type: ignore[assignment]
    return result


def _cannot_grow(name: str) -> InputError:
    return InputError(f"The model's {name} depends on its vocabulary in a way that hubtok cannot change.")


def _configs(config: Any) -> Iterator[Any]:
    """A config, and those inside it."""
    yield config
    for value in vars(config).values():
        if hasattr(value, "get_text_config"):
            yield from _configs(value)


def _set_vocab_sizes(config: Any, old: int, new: int) -> None:
    for part in _configs(config):
        for key, value in list(vars(part).items()):
            if "vocab_size" in key and value == old:
                setattr(part, key, new)


def _skeleton(model: Any, rows: int, new_rows: int) -> Any:
    """The model's layers with no weights, as they would be with `new_rows` tokens in place of `rows`."""
    config = copy.deepcopy(model.config)
    _set_vocab_sizes(config, rows, new_rows)
    with torch.device("meta"):
        return type(model)(config)


def _tensors(model: Any) -> dict[str, torch.Tensor]:
    return dict([*model.named_parameters(remove_duplicate=False), *model.named_buffers(remove_duplicate=False)])


def _token_axes(model: Any, rows: int, larger: Any) -> dict[torch.Tensor, int]:
    """Each tensor that has a row for each token, with the axis of those rows. A tied tensor comes once.

    They are the tensors whose shape differs in `larger`, a skeleton with one more token. Names would not tell, since
    each architecture has its own, and nor would sizes, since a hidden layer may be as wide as the vocabulary.
    """
    tensors = _tensors(model)
    saved = model.state_dict().keys()
    same = _tensors(_skeleton(model, rows, rows))
    axes = {}
    for name, grown in _tensors(larger).items():
        changed = [axis for axis, size in enumerate(grown.shape) if size != same[name].shape[axis]]
        if changed:
            tensor = tensors.get(name) if name in saved else None
            if tensor is None or tensor.is_meta or [tensor.shape[axis] for axis in changed] != [rows]:
                raise _cannot_grow(name)
            axes[tensor] = changed[0]
    return axes


def _check_plain(layer: Any, role: str) -> None:
    """Refuse a layer whose weights cannot be read and written as they are."""
    if isinstance(layer, torch.nn.Embedding | torch.nn.Linear):
        weight = layer.weight
        is_float = weight.dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64)
        if is_float and weight.ndim == 2 and not weight.is_meta:
            return
    raise InputError(
        f"The model's {role} is quantized, sharded, offloaded or wrapped by an adapter. "
        "Grow the plain model, save it, and load that in the way you need."
    )


class CtcHead:
    """The output layer of a CTC speech model."""

    def __init__(self, model: Any, extension: StoredExtension) -> None:
        if not hasattr(model.config, "ctc_loss_reduction") or not hasattr(model, "lm_head"):
            raise InputError(
                f"{extension.name} is a CTC vocabulary, and a {type(model).__name__} has no CTC head named lm_head. "
                "Load the base with AutoModelForCTC."
            )
        _check_plain(model.lm_head, "head")
        if model.config.pad_token_id != extension.blank:
            raise InputError(
                f"The model's blank is id {model.config.pad_token_id}, and that of {extension.name} is "
                f"{extension.blank}. Load the base's model, or correct its pad_token_id."
            )
        self._model = model
        self.rows = len(model.lm_head.weight)

    def grow(self, kept: int, size: int) -> None:
        """Give the ids from `kept` up to `size` the mean weight and the least bias, so that they start out unlikely."""
        head = self._model.lm_head
        _lengthen(head.weight, size)
        head.weight[kept:size] = _mean(head.weight[:kept])
        if head.bias is not None:
            _lengthen(head.bias, size)
            head.bias[kept:size] = head.bias[:kept].min()
        head.out_features = len(head.weight)
        self._model.config.vocab_size = len(head.weight)


class TokenLayers:
    """All that a language model has for each token: embeddings, an output layer, biases and the like."""

    def __init__(self, model: Any, extension: StoredExtension) -> None:
        try:
            embeddings = model.get_input_embeddings()
        except NotImplementedError:
            raise InputError(
                f"{extension.name} is a subword tokenizer, and a {type(model).__name__} has no token embeddings."
            ) from None
        _check_plain(embeddings, "embedding layer")
        head = model.get_output_embeddings()
        if head is not None:
            _check_plain(head, "output layer")
            is_tied = head.weight is embeddings.weight
            if not is_tied and getattr(model.config.get_text_config(), "tie_word_embeddings", False):
                raise InputError(  # loading it again would tie them, and lose the output layer's weights
                    "The model's config ties its output layer to its embeddings, but they are separate. "
                    "Load it with tie_word_embeddings=False."
                )
        self._model = model.get_base_model() if hasattr(model, "get_base_model") else model  # inside PEFT's wrapper
        self._extension = extension
        self.rows = len(embeddings.weight)

    def grow(self, kept: int, size: int) -> None:
        """Give each id from `kept` up to `size` a row. Rows of padding are filled before any is added."""
        new = self._extension.base_ids[kept:size]
        self._rebuild([*range(kept), *new, *range(size, self.rows)], kept)

    def renumber(self, kept: int) -> None:
        """Give each id its row of the base's first `kept`, drop the others, and correct the ids in the configs."""
        new_ids = self._extension.new_ids
        pad = getattr(self._model.config.get_text_config(), "pad_token_id", None)
        padded = [layer for layer in self._model.modules() if pad is not None and vars(layer).get("padding_idx") == pad]
        tables = [layer for layer in padded if isinstance(layer, torch.nn.Embedding)]
        if new_ids.get(pad) != pad and any(layer.num_embeddings != self.rows for layer in tables):  # type: ignore[arg-type]
            raise InputError(f"The model counts positions from its pad id, {pad}, and that id would move.")
        generation = getattr(self._model, "generation_config", None)
        configs = [*_configs(self._model.config), *([generation] if generation else [])]
        family = family_of(vars(self._model.config), set(self._extension.tokens.values()))
        changes = [(config, family.renumbered(vars(config), new_ids)) for config in configs]
        self._rebuild(self._extension.base_ids, kept)
        for config, values in changes:
            vars(config).update(values)
        for layer in padded:
            layer.padding_idx = new_ids[pad]  # type: ignore[index]

    def _rebuild(self, base_ids: list[int | list[int]], kept: int) -> None:
        """Give each tensor these rows of its own, and for a list of ids their mean. `kept` of its rows are in use."""
        larger = _skeleton(self._model, self.rows, self.rows + 1)
        axes = _token_axes(self._model, self.rows, larger)
        embeddings = self._model.get_input_embeddings()
        for name, layer in self._model.named_modules():
            is_token_table = layer is embeddings or (isinstance(layer, torch.nn.Embedding) and "embed_tokens" in name)
            if is_token_table and layer.weight not in axes:
                raise InputError(
                    f"The model's config does not give {name} the size of its vocabulary, so that table cannot be "
                    "grown. It may be a second table, for other ids."
                )

        for tensor, axis in axes.items():
            tensor.data = _with_rows(tensor.data, axis, base_ids, kept)
            tensor.grad = None
        if len(base_ids) != self.rows:
            self._record_size(larger, len(base_ids))

    def _record_size(self, larger: Any, size: int) -> None:
        """Update the configs, and each layer's own note of the size, such as `num_embeddings`."""
        larger_layers = dict(larger.named_modules(remove_duplicate=False))
        for name, layer in self._model.named_modules():
            for key, value in vars(larger_layers.get(name, layer)).items():
                if isinstance(value, int) and value == self.rows + 1 and getattr(layer, key, None) == self.rows:
                    setattr(layer, key, size)
            if hasattr(getattr(layer, "config", None), "get_text_config"):
                _set_vocab_sizes(layer.config, self.rows, size)
