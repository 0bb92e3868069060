slice_name: Distinct rows that drift
viz_type: echarts_timeseries_bar
params:
  viz_type: echarts_timeseries_bar
  x_axis: period_start
  time_grain_sqla: null
  x_axis_time_format: "%Y-%m"
  show_legend: true
  rich_tooltip: true
  row_limit: 10000
  metrics: [Drifting, Drifting with an alert]
  stack: Stack
  y_axis_format: .0%
dataset_uuid: 3e9f3287-ab95-5792-8491-15c52fd17101
uuid: 19c9c387-53e1-5e4f-a52c-3e1d04de5311
version: 1.0.0
