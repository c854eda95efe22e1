"""What marks hubtok's own output."""

__version__ = "0.5.0"
MANIFEST = "hubtok.json"
