"""The number of the format in which folders are written."""

from hubtok.errors import NewerFormatError

FORMAT = 2


def refuse_newer_format(manifest: object, where: str) -> None:
    """Raise `NewerFormatError` if a parsed hubtok.json is from a later release. `where` names its folder or repo."""
    number = manifest.get("format") if isinstance(manifest, dict) else None
    if isinstance(number, int) and number > FORMAT:
        raise NewerFormatError(f"{where} is in format {number}, from a newer hubtok. Upgrade hubtok.")
