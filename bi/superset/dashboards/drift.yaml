dashboard_title: Drift
slug: mdrift
published: true
metadata:
  label_colors: {Drifting: "#7f9cc0", Drifting with an alert: "#d9541e", Expected: "#5d6878"}
position:
  DASHBOARD_VERSION_KEY: v2
  ROOT_ID: {id: ROOT_ID, type: ROOT, children: [GRID_ID]}
  HEADER_ID: {id: HEADER_ID, type: HEADER, meta: {text: Drift}}
  GRID_ID: {id: GRID_ID, type: GRID, children: [ROW-1, ROW-2], parents: [ROOT_ID]}
  ROW-1:
    id: ROW-1
    type: ROW
    children: [CHART-drift, CHART-rates]
    parents: [ROOT_ID, GRID_ID]
    meta: {background: BACKGROUND_TRANSPARENT}
  ROW-2:
    id: ROW-2
    type: ROW
    children: [CHART-families, CHART-features]
    parents: [ROOT_ID, GRID_ID]
    meta: {background: BACKGROUND_TRANSPARENT}
  CHART-drift:
    id: CHART-drift
    type: CHART
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-1]
    meta: {chartId: 1, uuid: 19c9c387-53e1-5e4f-a52c-3e1d04de5311, width: 6, height: 48}
  CHART-rates:
    id: CHART-rates
    type: CHART
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-1]
    meta: {chartId: 2, uuid: 66263bf7-2c09-5c16-8ce0-6ab20f999649, width: 6, height: 48}
  CHART-families:
    id: CHART-families
    type: CHART
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-2]
    meta: {chartId: 3, uuid: f71c78bf-c152-5e75-9dad-a03b7f27e240, width: 6, height: 48}
  CHART-features:
    id: CHART-features
    type: CHART
    children: []
    parents: [ROOT_ID, GRID_ID, ROW-2]
    meta: {chartId: 4, uuid: 9b6d5dd6-7dd7-5aa7-b639-fc3c5859bb93, width: 6, height: 48}
uuid: 7b3c9150-7247-574a-b7d2-0f24583a39ca
version: 1.0.0
