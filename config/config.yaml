# Every value here is the default. docs/configuration.md describes all settings.
outlier_detection:
  enabled: true
  detection_method: auto     # auto, iqr, zscore, stl_residuals, hampel, grubbs or esd
  # correction_method: expected   # unless set: expected for auto, and clip for the others
  min_observations: 6        # shorter series are skipped
  missing_periods: unknown   # zero: a period with no row had no sales
  week_label: auto           # start or end: the day that dates a week; auto protects both readings
  # holidays: DE             # the public holidays of a country, or of a region such as DE-BY
  auto:
    sensitivity: 1.0         # higher flags more

  # context:                 # what the other columns say
  #   id_format: "{store}_{item}"
  #   groups: [store, item, category]
  #   drivers: [price, promo]
  #   events: {stockout: out_of_stock, closed: is_closed}

  # segments:                # the first that picks a series sets its rules
  #   - name: contracts
  #     match: "B2B-*"
  #     correction_method: none
  #   - name: toys
  #     where: {category: [toys]}
  #     missing_periods: zero

# For cron, name the database here. An unset variable is then an error, and the run cannot
# fall back to the embedded server.
# database:
#   url: ${DATABASE_URL}
