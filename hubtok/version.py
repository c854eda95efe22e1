"""What marks hubtok's own output."""

__version__ = "0.2.0"
MANIFEST = "hubtok.json"
