"""Synthetic demand, and the real stage run on it."""
