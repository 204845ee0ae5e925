"""Measuring which cleaning helps on given demand. No I/O. docs/evaluate.md describes the method."""
