"""Finding and correcting outliers, with no input or output."""
