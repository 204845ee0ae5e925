"""Storing and listing what planners decide and declare."""
