"""Carrying demand between files, frames, the engine and the database."""
