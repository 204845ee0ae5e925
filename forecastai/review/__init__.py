"""What planners look at: one series, the detectors side by side, and the page."""
