slice_name: Rejections and verdicts
viz_type: echarts_timeseries_line
params:
  viz_type: echarts_timeseries_line
  x_axis: period_start
  time_grain_sqla: null
  x_axis_time_format: "%Y-%m"
  show_legend: true
  rich_tooltip: true
  row_limit: 10000
  metrics: [Rejected, Expected, Predicted malicious]
  y_axis_format: .0%
dataset_uuid: 3e9f3287-ab95-5792-8491-15c52fd17101
uuid: 66263bf7-2c09-5c16-8ce0-6ab20f999649
version: 1.0.0
