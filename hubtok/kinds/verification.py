"""What verifying has in common across the kinds."""

from hubtok.errors import RefusedError


def unverified(cause: str) -> RefusedError:
    return RefusedError(f"Verification failed, so nothing is written: {cause}.")
