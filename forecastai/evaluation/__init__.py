"""Measuring which cleaning helps on given demand. No I/O. docs/how-to/evaluate.md describes the method."""
