"""Judging and correcting series, with no I/O. `cleaning.clean_panel` is the way in."""
