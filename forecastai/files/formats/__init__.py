"""CSV, workbooks, Parquet and frames as one thing: numbered rows of cells, read block by block."""
