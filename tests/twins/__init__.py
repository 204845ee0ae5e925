"""Slow, obvious versions of the methods. They import nothing of ours."""
