"""The built folder: its manifest, its atomic write, loading it as a consumer does, its measurements and its card."""
