"""Working out what a table means: its header, its columns, and how it writes dates and numbers."""
