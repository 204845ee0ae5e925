"""Whole jobs, put together from the engine, the database and files."""
