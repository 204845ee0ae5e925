"""Saying what broke in the feed. One incident is one cause, however many rows it touches."""
