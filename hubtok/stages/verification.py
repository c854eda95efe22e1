"""The error that every kind's verification raises."""

from hubtok.errors import RefusedError


class VerificationError(RefusedError):
    """The written files do not behave as training expects."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"Verification failed, so nothing is written: {cause}.")
