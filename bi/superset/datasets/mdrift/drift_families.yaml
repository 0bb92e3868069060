table_name: drift_families
schema: public
main_dttm_col: period_start
columns:
  - {column_name: period_start, type: TIMESTAMP WITH TIME ZONE, is_dttm: true}
  - {column_name: family, type: TEXT}
  - {column_name: rows, type: BIGINT}
  - {column_name: distinct_rows, type: BIGINT}
  - {column_name: drifting_rows, type: BIGINT}
  - {column_name: drift_share, type: DOUBLE PRECISION}
  - {column_name: rejection_share, type: DOUBLE PRECISION}
metrics:
  - metric_name: Drifting rows
    expression: sum(drifting_rows)
database_uuid: 971d3029-2319-5f60-8790-a8358eae454d
uuid: 96b91a7a-2b7a-514f-bf97-e263303bed8f
version: 1.0.0
