"""Catalogs: what people are shown, which is compared with what was collected and is never taken for it."""
