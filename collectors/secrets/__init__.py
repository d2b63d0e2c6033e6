"""Masks passwords, keys and tokens before text is stored or shown."""

from collectors.secrets.facts import mask_fact, mask_variables
from collectors.secrets.spans import may_hold_secret
from collectors.secrets.text import MASK, excerpt, mask, mask_named, mask_state

__all__ = ["MASK", "excerpt", "mask", "mask_fact", "mask_named", "mask_state", "mask_variables", "may_hold_secret"]
