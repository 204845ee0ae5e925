"""Planners' overrides: what one is, when it applies, when it is stale, and how outliers rank."""
