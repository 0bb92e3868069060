table_name: drift_features
schema: public
main_dttm_col: period_start
columns:
  - {column_name: period_start, type: TIMESTAMP WITH TIME ZONE, is_dttm: true}
  - {column_name: rank, type: BIGINT}
  - {column_name: feature, type: TEXT}
  - {column_name: category, type: TEXT}
  - {column_name: kind, type: TEXT}
  - {column_name: status, type: TEXT}
  - {column_name: reference_rate, type: REAL}
  - {column_name: current_rate, type: REAL}
  - {column_name: reference_median, type: REAL}
  - {column_name: current_median, type: REAL}
  - {column_name: psi, type: REAL}
  - {column_name: js_distance, type: REAL}
  - {column_name: corrected_p, type: DOUBLE PRECISION}
  - {column_name: drifted, type: BOOLEAN}
metrics: []
database_uuid: 971d3029-2319-5f60-8790-a8358eae454d
uuid: 888d506c-15bb-5f5e-b75b-8b1a762c510d
version: 1.0.0
