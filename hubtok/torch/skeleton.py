"""A model's layers without its weights, which show what in the model depends on its tokens."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from hubtok.errors import InputError


def skeleton(model: Any, edit: Callable[[Any], object] = id) -> Any:
    """The model's layers as they would be after `edit` has changed a copy of its config."""
    config = copy.deepcopy(model.config)
    edit(config)
    config._attn_implementation = config._experts_implementation = "eager"  # which run on any machine
    with torch.device("meta"):
        return type(model)(config)


def tensors_of(model: Any) -> dict[str, torch.Tensor]:
    return dict([*model.named_parameters(remove_duplicate=False), *model.named_buffers(remove_duplicate=False)])


def cannot_change(name: str) -> InputError:
    return InputError(f"The model's {name} depends on its vocabulary in a way that hubtok cannot change.")


def token_axes(before: Any, after: Any, more: int) -> dict[str, int]:
    """The name of each tensor that has a row for each token, with the axis of those rows.

    They are the tensors whose shape differs in `after`, which has `more` tokens. Names would not tell, since each
    architecture has its own, and nor would sizes, since a hidden layer may be as wide as the vocabulary.
    """
    old, saved = tensors_of(before), before.state_dict().keys()
    axes = {}
    for name, tensor in tensors_of(after).items():
        gains = [size - was for size, was in zip(tensor.shape, old[name].shape, strict=True)]
        if any(gains):
            if name not in saved or list(filter(None, gains)) != [more]:
                raise cannot_change(name)
            axes[name] = gains.index(more)
    return axes


class _WithoutProducts(TorchFunctionMode):
    """Makes a linear layer repeat its input, so that a model of any size runs at once."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.nn.functional.linear and len(args) > 1:
            return args[0][..., torch.arange(len(args[1])) % args[0].shape[-1]]
        return function(*args, **kwargs or {})


def _fill(model: Any, axes: dict[str, int]) -> None:
    """Give a skeleton random weights that overlap, and so take no memory. All tokens get the same rows."""
    for layer in model.modules():
        for name, buffer in layer.named_buffers(recurse=False):
            setattr(layer, name, torch.zeros_like(buffer, device="cpu"))
    model.initialize_weights()  # which sets the buffers
    for name, tensor in list(model.named_parameters(remove_duplicate=False)):
        strides = [int(axis != axes.get(name)) for axis in range(tensor.ndim)]
        torch.manual_seed(0)
        values = torch.rand(1 + sum(size * stride for size, stride in zip(tensor.shape, strides, strict=True))) - 0.5
        owner, _, own = name.rpartition(".")
        weight = values.to(tensor.dtype).as_strided(tensor.shape, strides)
        setattr(model.get_submodule(owner), own, torch.nn.Parameter(weight, requires_grad=False))


def _readers(model: Any) -> Iterator[Any]:
    """The model and each model inside it that has its embeddings. The outer ones may need images or sound."""
    embeddings = model.get_input_embeddings()
    return (part for part in model.modules() if hasattr(part, "config") and embeddings in part.modules())


@torch.no_grad()
def trace(model: Any, axes: dict[str, int], ids: list[int]) -> torch.Tensor | None:
    """The size of each layer's input when a skeleton reads these ids. None if no part of it runs on ids alone.

    Since all tokens have the same rows, it differs between two lists of ids only if the model does more with an id than
    look up its rows: as one does that hashes ids, or counts positions from its pad id.
    """
    seen: list[torch.Tensor] = []

    def record(_: Any, inputs: tuple[Any, ...]) -> None:
        seen.extend(one.abs().sum() for one in inputs[:1] if torch.is_tensor(one) and one.is_floating_point())

    with torch.random.fork_rng(devices=[]):
        _fill(model.eval(), axes)
        for layer in model.modules():
            layer.register_forward_pre_hook(record)
        given = torch.tensor([ids])
        for part in _readers(model):
            for more in ({}, {"decoder_input_ids": given}):
                seen.clear()
                with suppress(Exception), _WithoutProducts():  # each model fails in its own way
                    part(input_ids=given, use_cache=False, **more)
                    return torch.stack(seen)
    return None
