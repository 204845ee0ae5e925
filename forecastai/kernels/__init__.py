"""Compiled loops. They see arrays only, release the GIL, and treat NaN as unknown."""
