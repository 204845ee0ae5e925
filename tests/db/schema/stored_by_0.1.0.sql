-- A database as forecastai 0.1.0 left it, from pg_dump. The demand is synthetic. Never edit this file.
CREATE TABLE public.demand_actuals (
    unique_id text NOT NULL,
    date date NOT NULL,
    qty double precision,
    corrected_qty double precision
)
WITH (fillfactor='45');
CREATE TABLE public.detected_outliers (
    unique_id text NOT NULL,
    date date NOT NULL,
    original_value double precision NOT NULL,
    corrected_value double precision NOT NULL,
    detection_method text NOT NULL,
    correction_method text NOT NULL,
    z_score double precision,
    lower_bound double precision,
    upper_bound double precision,
    expected double precision,
    reason text,
    run_id bigint
)
WITH (fillfactor='50');
CREATE TABLE public.forecastai_alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.forecastai_events (
    unique_id text,
    date date NOT NULL,
    end_date date NOT NULL,
    kind text NOT NULL,
    CONSTRAINT forecastai_events_check CHECK ((end_date >= date))
);
ALTER TABLE ONLY public.forecastai_events REPLICA IDENTITY FULL;
CREATE TABLE public.forecastai_override_history (
    change_id bigint NOT NULL,
    unique_id text NOT NULL,
    date date NOT NULL,
    action text NOT NULL,
    value double precision,
    original_qty double precision,
    reason text,
    author text NOT NULL,
    decided_at timestamp with time zone NOT NULL
);
ALTER TABLE public.forecastai_override_history ALTER COLUMN change_id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.forecastai_override_history_change_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.forecastai_overrides (
    unique_id text NOT NULL,
    date date NOT NULL,
    action text NOT NULL,
    value double precision,
    original_qty double precision NOT NULL,
    reason text,
    author text NOT NULL,
    decided_at timestamp with time zone NOT NULL,
    suggested_value double precision,
    suggested_by text,
    CONSTRAINT forecastai_overrides_action_check CHECK ((action = ANY (ARRAY['keep'::text, 'set'::text, 'accept'::text]))),
    CONSTRAINT forecastai_overrides_check CHECK (((value IS NULL) = (action = 'keep'::text)))
)
WITH (fillfactor='70');
CREATE TABLE public.forecastai_runs (
    run_id bigint NOT NULL,
    started_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone,
    status text NOT NULL,
    version text NOT NULL,
    as_of date NOT NULL,
    settings jsonb NOT NULL,
    scope text[],
    summary jsonb,
    error text
);
ALTER TABLE public.forecastai_runs ALTER COLUMN run_id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.forecastai_runs_run_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE UNLOGGED TABLE public.forecastai_staging (
    run_id bigint NOT NULL,
    share integer NOT NULL,
    date date NOT NULL,
    qty double precision,
    stored double precision,
    place bigint,
    suggested double precision,
    z_score double precision,
    lower_bound double precision,
    upper_bound double precision,
    expected double precision,
    unique_id text NOT NULL,
    detection_method text,
    correction_method text,
    reason text
);
INSERT INTO public.demand_actuals VALUES
('Müller''s/7', '2020-06-01', 1000, 109.5),
('A', '2020-09-01', 96, 102),
('A', '2021-09-01', 1000, 111.125),
('A', '2020-01-01', 100, 100),
('A', '2020-03-01', 98, 98),
('A', '2020-05-01', 97, 97),
('A', '2020-06-01', 103, 103),
('A', '2020-07-01', 99, 99),
('A', '2020-08-01', 102, 102),
('A', '2020-10-01', 105, 105),
('A', '2020-12-01', 100, 100),
('A', '2021-01-01', 104, 104),
('A', '2021-02-01', 98, 98),
('A', '2021-03-01', 101, 101),
('A', '2021-05-01', 103, 103),
('A', '2021-06-01', 99, 99),
('A', '2021-07-01', 102, 102),
('A', '2021-08-01', 96, 96),
('A', '2021-10-01', 100, 100),
('A', '2021-11-01', 100, 100),
('A', '2021-12-01', 104, 104),
('Müller''s/7', '2020-01-01', 100, 100),
('Müller''s/7', '2020-02-01', 104, 104),
('Müller''s/7', '2020-03-01', 98, 98),
('Müller''s/7', '2020-04-01', 101, 101),
('Müller''s/7', '2020-05-01', 97, 97),
('Müller''s/7', '2020-07-01', 99, 99),
('Müller''s/7', '2020-08-01', 102, 102),
('Müller''s/7', '2020-09-01', 96, 96),
('Müller''s/7', '2020-10-01', 105, 105),
('Müller''s/7', '2020-11-01', 100, 100),
('Müller''s/7', '2020-12-01', 100, 100),
('Müller''s/7', '2021-01-01', 1000, 1000),
('Müller''s/7', '2021-02-01', 98, 98),
('Müller''s/7', '2021-03-01', 101, 101),
('Müller''s/7', '2021-04-01', 97, 97),
('Müller''s/7', '2021-05-01', 103, 103),
('Müller''s/7', '2021-06-01', 99, 99),
('Müller''s/7', '2021-07-01', 102, 102),
('Müller''s/7', '2021-08-01', 96, 96),
('Müller''s/7', '2021-09-01', 105, 105),
('Müller''s/7', '2021-10-01', 100, 100),
('Müller''s/7', '2021-11-01', 100, 100),
('Müller''s/7', '2021-12-01', 104, 104),
('NEW', '2020-03-01', 98, 98),
('A', '2020-04-01', 1000, 1000),
('A', '2020-11-01', 1000, 120),
('A', '2021-04-01', 1000, 111.125),
('A', '2020-02-01', 104, 90),
('NEW', '2020-01-01', 100, 100),
('NEW', '2020-04-01', NULL, NULL),
('NEW', '2020-02-01', 110, 110);
INSERT INTO public.detected_outliers VALUES
('Müller''s/7', '2021-01-01', 1000, 1000, 'iqr', 'none', 303.52084176446783, 0, 876, 100, '10x the usual level, too high even for promotion', 1),
('Müller''s/7', '2020-06-01', 1000, 109.5, 'iqr', 'clip', 303.52084176446783, 91.5, 109.5, 100, '10x the usual level', 1),
('A', '2020-09-01', 96, 102, 'event', 'expected', -1.6187778227438285, 102, 889, 102, 'stock-out: 5.9% below the usual level', 1),
('A', '2021-09-01', 1000, 111.125, 'iqr', 'clip', 242.27708080399302, 92.125, 111.125, 102, '9.8x the usual level', 1),
('A', '2020-04-01', 1000, 1000, 'iqr', 'override_keep', 242.27708080399302, 92.125, 111.125, 102, '9.8x the usual level', 1),
('A', '2020-11-01', 1000, 120, 'iqr', 'override_set', 242.27708080399302, 92.125, 111.125, 102, '9.8x the usual level', 1),
('A', '2021-04-01', 1000, 111.125, 'iqr', 'override_accept', 242.27708080399302, 92.125, 111.125, 102, '9.8x the usual level', 1),
('A', '2020-02-01', 104, 90, 'manual', 'override_set', NULL, NULL, NULL, NULL, 'decided by a planner', NULL);
INSERT INTO public.forecastai_alembic_version VALUES
('0001');
INSERT INTO public.forecastai_events VALUES
(NULL, '2020-12-24', '2020-12-26', 'holiday'),
('A', '2020-09-01', '2020-09-01', 'stock-out'),
('Müller''s/7', '2021-01-01', '2021-01-31', 'promotion');
INSERT INTO public.forecastai_override_history OVERRIDING SYSTEM VALUE VALUES
(1, 'A', '2020-04-01', 'keep', NULL, 1000, 'A real contract', 'planner', '2027-01-02 11:54:31.361526+00'),
(2, 'A', '2020-11-01', 'set', 120, 1000, NULL, 'planner', '2027-01-02 11:54:31.557192+00'),
(3, 'A', '2021-04-01', 'accept', 111.125, 1000, NULL, 'planner', '2027-01-02 11:54:31.757815+00'),
(4, 'A', '2020-02-01', 'set', 90, 104, NULL, 'planner', '2027-01-02 11:54:31.954159+00'),
(5, 'NEW', '2020-01-01', 'set', 5, 100, NULL, 'planner', '2027-01-02 11:54:32.151967+00'),
(6, 'NEW', '2020-01-01', 'clear', NULL, 100, NULL, 'planner', '2027-01-02 11:54:32.350507+00'),
(7, 'NEW', '2020-02-01', 'set', 7, 104, NULL, 'planner', '2027-01-02 11:54:32.547204+00');
INSERT INTO public.forecastai_overrides VALUES
('A', '2020-04-01', 'keep', NULL, 1000, 'A real contract', 'planner', '2027-01-02 11:54:31.361526+00', 111.125, 'clip'),
('A', '2020-11-01', 'set', 120, 1000, NULL, 'planner', '2027-01-02 11:54:31.557192+00', 111.125, 'clip'),
('A', '2021-04-01', 'accept', 111.125, 1000, NULL, 'planner', '2027-01-02 11:54:31.757815+00', 111.125, 'clip'),
('A', '2020-02-01', 'set', 90, 104, NULL, 'planner', '2027-01-02 11:54:31.954159+00', NULL, NULL),
('NEW', '2020-02-01', 'set', 7, 104, NULL, 'planner', '2027-01-02 11:54:32.547204+00', NULL, NULL);
INSERT INTO public.forecastai_runs OVERRIDING SYSTEM VALUE VALUES
(1, '2027-01-02 11:54:29.629656+00', '2027-01-02 11:54:31.155817+00', 'published', '0.1.0', '2022-01-01', '{"esd": {"alpha": 0.05, "max_outliers": 10}, "iqr": {"multiplier": 1.5}, "auto": {"sensitivity": 1.0}, "events": {}, "grubbs": {"alpha": 0.05}, "hampel": {"window": 5, "threshold": 3.0}, "zscore": {"use_mad": true, "threshold": 3.0}, "detrend": false, "enabled": true, "segments": [], "frequency": "auto", "guardrail": {"hold_on_shrink": false, "max_volume_moved": null, "max_changed_share": null, "hold_on_crowded_dates": false}, "transform": "none", "correction": {"median_window": 5, "interpolation_method": "linear"}, "week_label": "start", "stl_residuals": {"seasonal_period": 12, "residual_threshold": 3.0}, "missing_periods": "unknown", "detection_method": "iqr", "min_observations": 6, "correction_method": "clip"}', NULL, '{"rows": 51, "as_of": "2022-01-01", "table": "public.demand_actuals", "run_id": 1, "series": 3, "status": "published", "seconds": {"read": 0.296, "clean": 1.216, "total": 1.539, "publish": 0.009}, "database": "postgresql://cleaner@localhost/demand", "warnings": ["12% of judged points are flagged. Over 10% means that the method does not suit this data; `forecastai outliers evaluate` compares them."], "units_moved": 4452.0, "rows_written": 51, "volume_moved": 0.4231939163498099, "changed_share": 0.11764705882352941, "crowded_dates": [], "points_judged": 48, "series_judged": 2, "outliers_added": 7, "points_changed": 6, "points_flagged": 7, "series_skipped": {"too_short": 1}, "overrides_stale": 0, "rows_unfinished": 0, "detection_method": "iqr", "outliers_removed": 0, "outliers_updated": 0, "points_in_events": 4, "rows_without_key": 0, "correction_method": "clip", "held_back_because": [], "overrides_applied": 0, "series_by_segment": {}, "series_by_frequency": {"monthly": 2}, "points_by_event_kind": {"holiday": 2, "stockout": 1, "promotion": 1}, "series_fell_back_to_iqr": 0, "points_replaced_in_events": 1, "series_with_repeated_dates": []}', NULL),
(2, '2027-01-02 11:54:32.794088+00', '2027-01-02 11:54:32.808718+00', 'failed', '0.1.0', '2027-01-02', '{"esd": {"alpha": 0.05, "max_outliers": 10}, "iqr": {"multiplier": 1.5}, "auto": {"sensitivity": 1.0}, "events": {}, "grubbs": {"alpha": 0.05}, "hampel": {"window": 5, "threshold": 3.0}, "zscore": {"use_mad": true, "threshold": 3.0}, "detrend": false, "enabled": true, "segments": [], "frequency": "auto", "guardrail": {"hold_on_shrink": false, "max_volume_moved": null, "max_changed_share": null, "hold_on_crowded_dates": false}, "transform": "none", "correction": {"median_window": 5, "interpolation_method": "linear"}, "week_label": "start", "stl_residuals": {"seasonal_period": 12, "residual_threshold": 3.0}, "missing_periods": "unknown", "detection_method": "auto", "min_observations": 6, "correction_method": null}', '{nope}', NULL, 'There is no series ''nope'' in public.demand_actuals.'),
(3, '2027-01-02 11:54:33.051605+00', '2027-01-02 11:54:33.387343+00', 'published', '0.1.0', '2022-01-02', '{"esd": {"alpha": 0.05, "max_outliers": 10}, "iqr": {"multiplier": 1.5}, "auto": {"sensitivity": 1.0}, "events": {}, "grubbs": {"alpha": 0.05}, "hampel": {"window": 5, "threshold": 3.0}, "zscore": {"use_mad": true, "threshold": 3.0}, "detrend": false, "enabled": true, "segments": [], "frequency": "auto", "guardrail": {"hold_on_shrink": false, "max_volume_moved": null, "max_changed_share": null, "hold_on_crowded_dates": false}, "transform": "none", "correction": {"median_window": 5, "interpolation_method": "linear"}, "week_label": "start", "stl_residuals": {"seasonal_period": 12, "residual_threshold": 3.0}, "missing_periods": "unknown", "detection_method": "iqr", "min_observations": 6, "correction_method": "clip"}', NULL, '{"rows": 52, "as_of": "2022-01-02", "table": "public.demand_actuals", "run_id": 3, "series": 3, "status": "published", "seconds": {"read": 0.294, "clean": 0.023, "total": 0.347, "publish": 0.008}, "database": "postgresql://cleaner@localhost/demand", "warnings": ["12% of judged points are flagged. Over 10% means that the method does not suit this data; `forecastai outliers evaluate` compares them.", "Overrides made for a qty that has since changed: 1. `forecastai outliers list --stale` shows them."], "units_moved": 4452.0, "rows_written": 1, "volume_moved": 0.42295268858065743, "changed_share": 0.11538461538461539, "crowded_dates": [], "points_judged": 48, "series_judged": 2, "outliers_added": 0, "points_changed": 6, "points_flagged": 7, "series_skipped": {"too_short": 1}, "overrides_stale": 1, "rows_unfinished": 0, "detection_method": "iqr", "outliers_removed": 1, "outliers_updated": 0, "points_in_events": 4, "rows_without_key": 0, "correction_method": "clip", "held_back_because": [], "overrides_applied": 4, "series_by_segment": {}, "series_by_frequency": {"monthly": 2}, "points_by_event_kind": {"holiday": 2, "stockout": 1, "promotion": 1}, "series_fell_back_to_iqr": 0, "points_replaced_in_events": 1, "series_with_repeated_dates": []}', NULL);
SELECT pg_catalog.setval('public.forecastai_override_history_change_id_seq', 7, true);
SELECT pg_catalog.setval('public.forecastai_runs_run_id_seq', 3, true);
ALTER TABLE ONLY public.demand_actuals
    ADD CONSTRAINT demand_actuals_pkey PRIMARY KEY (unique_id, date);
ALTER TABLE ONLY public.detected_outliers
    ADD CONSTRAINT detected_outliers_pkey PRIMARY KEY (unique_id, date);
ALTER TABLE ONLY public.forecastai_alembic_version
    ADD CONSTRAINT forecastai_alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.forecastai_events
    ADD CONSTRAINT forecastai_events_unique_id_date_kind_key UNIQUE (unique_id, date, kind);
ALTER TABLE ONLY public.forecastai_override_history
    ADD CONSTRAINT forecastai_override_history_pkey PRIMARY KEY (unique_id, date, change_id);
ALTER TABLE ONLY public.forecastai_overrides
    ADD CONSTRAINT forecastai_overrides_pkey PRIMARY KEY (unique_id, date);
ALTER TABLE ONLY public.forecastai_runs
    ADD CONSTRAINT forecastai_runs_pkey PRIMARY KEY (run_id);
