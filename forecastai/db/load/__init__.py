"""Storing the rows of a user's file."""
