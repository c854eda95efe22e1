"""The layers of a model that have a row for each token: finding them, lengthening them, and filling new rows."""

import copy
from collections.abc import Iterator
from typing import Any

import torch

from hubtok.errors import InputError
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


def _cannot_grow(name: str) -> InputError:
    return InputError(f"The model's {name} depends on its vocabulary in a way that cannot be grown.")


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
        self._segmentations = extension.segmentations
        self.rows = len(embeddings.weight)

    def grow(self, kept: int, size: int) -> None:
        """Give each id from `kept` up to `size` the mean of its base tokens' rows, or of all rows if it has none."""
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
            _lengthen(tensor, size, axis)
            self._fill(tensor.movedim(axis, 0), kept, size)
        if size > self.rows:
            self._record_size(larger, size)

    def _fill(self, table: torch.Tensor, kept: int, size: int) -> None:
        """Set the new rows. Whole numbers, such as the experts that a token goes to, are copied from the first part."""
        combine = _mean if table.is_floating_point() else lambda rows: rows[0]
        table[kept:size] = combine(table[:kept])
        for number, parts in self._segmentations.items():
            if parts and number >= kept:
                table[number] = combine(table[parts])

    def _record_size(self, larger: Any, size: int) -> None:
        """Update the configs, and each layer's own note of the size, such as `num_embeddings`."""
        larger_layers = dict(larger.named_modules(remove_duplicate=False))
        for name, layer in self._model.named_modules():
            for key, value in vars(larger_layers.get(name, layer)).items():
                if isinstance(value, int) and value == self.rows + 1 and getattr(layer, key, None) == self.rows:
                    setattr(layer, key, size)
            if hasattr(getattr(layer, "config", None), "get_text_config"):
                _set_vocab_sizes(layer.config, self.rows, size)
