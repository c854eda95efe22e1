"""What is peculiar to each family of pretrained models. Each module here adds a subclass of `Family`.

Training code imports this package, so it needs no library.
"""

from collections.abc import Collection
from importlib import import_module
from pkgutil import iter_modules

from hubtok.families.family import Family
from hubtok.records import JsonObject

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def family_of(config: JsonObject, tokens: Collection[str] = ()) -> Family:
    """The family of the model that has this config.json, and these tokens if they are known."""
    for family in Family.__subclasses__():
        if family.marker in tokens if family.marker and tokens else config.get("model_type") in family.model_types:
            return family(config)
    return Family(config)
