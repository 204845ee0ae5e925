"""The tables: finding, checking, creating and upgrading them."""
