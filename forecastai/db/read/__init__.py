"""Reading demand."""
