"""The textbook detectors, each in the file that has its name in the config."""
