"""What marks hubtok's own output."""

__version__ = "0.3.0"
MANIFEST = "hubtok.json"
