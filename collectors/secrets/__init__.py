"""Masks passwords, keys and tokens before text is stored or shown."""

from collectors.secrets.facts import mask_fact, mask_variables
from collectors.secrets.spans import may_hold_secret
from collectors.secrets.text import MASK, mask, mask_named

__all__ = ["MASK", "mask", "mask_fact", "mask_named", "mask_variables", "may_hold_secret"]
