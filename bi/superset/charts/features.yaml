slice_name: Features that moved most
viz_type: table
params:
  viz_type: table
  query_mode: raw
  all_columns: [period_start, js_distance, reference_rate, current_rate, feature, category]
  allow_render_html: false
  order_by_cols: ['["period_start", false]', '["js_distance", false]']
  table_timestamp_format: "%Y-%m"
  row_limit: 100
  column_config:
    reference_rate: {d3NumberFormat: .1%}
    current_rate: {d3NumberFormat: .1%}
    js_distance: {d3NumberFormat: .2f}
dataset_uuid: 888d506c-15bb-5f5e-b75b-8b1a762c510d
uuid: 9b6d5dd6-7dd7-5aa7-b639-fc3c5859bb93
version: 1.0.0
