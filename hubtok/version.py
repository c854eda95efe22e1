"""What marks hubtok's own output."""

__version__ = "0.4.0"
MANIFEST = "hubtok.json"
