slice_name: Drifting rows by nearest malware family
viz_type: echarts_timeseries_bar
params:
  viz_type: echarts_timeseries_bar
  x_axis: period_start
  time_grain_sqla: null
  x_axis_time_format: "%Y-%m"
  show_legend: true
  rich_tooltip: true
  row_limit: 10000
  metrics: [Drifting rows]
  groupby: [family]
  limit: 8
  order_desc: true
  stack: Stack
  adhoc_filters:
    - {clause: WHERE, expressionType: SQL, sqlExpression: "family <> 'benign'"}
dataset_uuid: 96b91a7a-2b7a-514f-bf97-e263303bed8f
uuid: f71c78bf-c152-5e75-9dad-a03b7f27e240
version: 1.0.0
