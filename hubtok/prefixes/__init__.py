"""Prefix tables, for the kind that builds them and for training code. This package needs only NumPy and safetensors."""
