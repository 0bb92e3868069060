table_name: drift_timeline
schema: public
main_dttm_col: period_start
columns:
  - {column_name: period_start, type: TIMESTAMP WITH TIME ZONE, is_dttm: true}
  - {column_name: rows, type: BIGINT}
  - {column_name: unscored_rows, type: BIGINT}
  - {column_name: distinct_rows, type: BIGINT}
  - {column_name: model_version, type: INTEGER}
  - {column_name: drift_share, type: DOUBLE PRECISION}
  - {column_name: distinct_drift_share, type: DOUBLE PRECISION}
  - {column_name: expected_drift_share, type: DOUBLE PRECISION}
  - {column_name: rejection_share, type: DOUBLE PRECISION}
  - {column_name: malicious_share, type: DOUBLE PRECISION}
  - {column_name: alert_p, type: DOUBLE PRECISION}
  - {column_name: alert, type: BOOLEAN}
metrics:
  - metric_name: Drifting
    expression: max(distinct_drift_share) FILTER (WHERE alert IS NOT TRUE)
  - metric_name: Drifting with an alert
    expression: max(distinct_drift_share) FILTER (WHERE alert)
  - metric_name: Expected
    expression: max(expected_drift_share)
  - metric_name: Rejected
    expression: max(rejection_share)
  - metric_name: Predicted malicious
    expression: max(malicious_share)
database_uuid: 971d3029-2319-5f60-8790-a8358eae454d
uuid: 3e9f3287-ab95-5792-8491-15c52fd17101
version: 1.0.0
