"""Finds passwords, tokens and keys in a program's text, and masks them in what is to be shared."""

from forktail.masking.mask import Mask

__all__ = ["Mask"]
