"""What marks hubtok's own output."""

__version__ = "0.6.0"
MANIFEST = "hubtok.json"
