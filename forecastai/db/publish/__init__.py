"""Writing corrected_qty and detected_outliers."""
