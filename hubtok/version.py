"""What marks hubtok's own output."""

__version__ = "0.1.0"
MANIFEST = "hubtok.json"
