# The textbook recipe: Tukey's fences, and clipping. It cuts seasonal peaks and thins out
# intermittent demand, which is why config.yaml uses `auto`.
outlier_detection:
  enabled: true
  detection_method: iqr
  correction_method: clip
  min_observations: 6

  iqr:
    multiplier: 1.5

  zscore:
    threshold: 3.0
    use_mad: true

  stl_residuals:
    seasonal_period: 12
    residual_threshold: 3.0

  correction:
    interpolation_method: linear
    median_window: 5
