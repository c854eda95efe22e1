"""The layers of a model that have a row for each token: finding them, lengthening them, and filling new rows."""

from typing import Any

import torch

from hubtok.errors import InputError
from hubtok.torch.extension import Extension


def _mean(rows: torch.Tensor) -> torch.Tensor:
    """The mean row, summed in float32 at least."""
    return rows.mean(0, dtype=torch.promote_types(rows.dtype, torch.float32)).to(rows.dtype)


def _lengthen(parameter: torch.Tensor, rows: int) -> None:
    """Append rows of zeros in place, so that whatever shares the parameter still does."""
    if len(parameter) < rows:
        zeros = parameter.new_zeros((rows - len(parameter), *parameter.shape[1:]))
        parameter.data = torch.cat([parameter.data, zeros])
        parameter.grad = None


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

    def __init__(self, model: Any, extension: Extension) -> None:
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
    """The embeddings of a language model, and its output layer if it has one."""

    def __init__(self, model: Any, extension: Extension) -> None:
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
                raise InputError(  # resizing would tie them, and lose the output layer's weights
                    "The model's config ties its output layer to its embeddings, but they are separate. "
                    "Load it with tie_word_embeddings=False."
                )
        for name, layer in model.named_modules():
            is_token_table = isinstance(layer, torch.nn.Embedding) and "embed_tokens" in name
            if is_token_table and layer.weight is not embeddings.weight:
                raise InputError(f"The model has a second table of token embeddings, {name}, which cannot be grown.")
        self._model = model
        self._cuts = extension.cuts
        self.rows = len(embeddings.weight)

    def _parameters(self) -> set[torch.Tensor]:
        """Each parameter that has a row for each token. One that is tied comes once."""
        found = [self._model.get_input_embeddings().weight]
        head = self._model.get_output_embeddings()
        if head is not None:
            # RoBERTa and its kin keep a bias in the module that holds the output layer.
            holder = next(layer for layer in self._model.modules() if head in layer.children())
            found += [head.weight, getattr(head, "bias", None), getattr(holder, "bias", None)]
        return {parameter for parameter in found if isinstance(parameter, torch.Tensor)}

    def grow(self, kept: int, size: int) -> None:
        """Give each id from `kept` up to `size` the mean of its base tokens' rows, or of all rows if it has none."""
        if size > self.rows:
            self._model.resize_token_embeddings(size, mean_resizing=False)
        for parameter in self._parameters():
            _lengthen(parameter, size)
            parameter[kept:size] = _mean(parameter[:kept])
            for number, cut in self._cuts.items():
                if cut and number >= kept:
                    parameter[number] = _mean(parameter[cut])
