"""The commands that need a model's weights, and so PyTorch."""

from importlib.util import find_spec

from hubtok.errors import InputError
from hubtok.installed import install


def require_torch(what: str) -> None:
    if find_spec("torch") is None:
        raise InputError(f"{what} needs PyTorch. Install the extra: {install('torch')}")
