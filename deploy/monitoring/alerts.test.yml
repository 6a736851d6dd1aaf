# promtool test rules alerts.test.yml. Each series has one value a minute.
rule_files: [alerts.yml]
tests:
  - name: one world of two falls silent
    input_series:
      - {series: 'human42_tick{human42_world="a"}', values: 1x10}
      - {series: 'human42_tick{human42_world="b"}', values: 1x30}
    promql_expr_test:
      - expr: sum by (human42_world) (ALERTS{alertname="Human42NotReporting", alertstate="firing"})
        eval_time: 11m
        exp_samples: []
      - expr: sum by (human42_world) (ALERTS{alertname="Human42NotReporting", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{human42_world="a"}', value: 1}]

  - name: nothing has ever reported
    input_series:
      - {series: 'human42_observers{human42_world="a"}', values: 0x10}
    promql_expr_test:
      - expr: sum by (human42_world) (ALERTS{alertname="Human42NotReporting", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a restart is no outage, and a lost process is not blamed on a model
    input_series:
      - {series: 'human42_process_present{human42_world="a", process="broker"}', values: 1 0 1 1 0x30}
      - {series: 'human42_can_think{human42_world="a"}', values: 1 0 1 1 0x30}
      - {series: 'human42_can_think{human42_world="b"}', values: 0x30}
    promql_expr_test:
      - expr: sum by (human42_world) (ALERTS{alertname="Human42ProcessDown", alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: sum by (human42_world) (ALERTS{alertname="Human42ProcessDown", alertstate="firing"})
        eval_time: 7m
        exp_samples: [{labels: '{human42_world="a"}', value: 1}]
      - expr: sum by (human42_world) (ALERTS{alertname="Human42NoModel", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{human42_world="b"}', value: 1}]

  - name: only a world that had a runner misses it
    input_series:
      - {series: 'human42_process_present{human42_world="a", process="runner"}', values: 1 0x30}
      - {series: 'human42_process_present{human42_world="b", process="runner"}', values: 0x30}
    promql_expr_test:
      - expr: sum by (human42_world) (ALERTS{alertname="Human42RunnerDown", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{human42_world="a"}', value: 1}]
      - expr: sum by (human42_world) (ALERTS{alertname="Human42ProcessDown", alertstate="firing"})
        eval_time: 20m
        exp_samples: []

  - name: a model stays aside
    input_series:
      - {series: 'human42_model_set_aside{human42_world="a", model="p/m"}', values: 1x30}
      - {series: 'human42_model_set_aside{human42_world="b", model="p/m"}', values: 1x5 0x25}
    promql_expr_test:
      - expr: sum by (human42_world) (ALERTS{alertname="Human42ModelSetAside", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{human42_world="a"}', value: 1}]

  - name: a stall pages, and a pause only warns later
    input_series:
      - {series: 'human42_incidents_open{human42_world="a", kind="stall"}', values: 1x70}
      - {series: 'human42_incidents_open{human42_world="b", kind="paused"}', values: 1x70}
    promql_expr_test:
      - expr: sum by (human42_world) (ALERTS{alertname="Human42Incident", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{human42_world="a"}', value: 1}]
      - expr: sum by (human42_world) (ALERTS{alertname="Human42Held", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: sum by (human42_world) (ALERTS{alertname="Human42Held", alertstate="firing"})
        eval_time: 65m
        exp_samples: [{labels: '{human42_world="b"}', value: 1}]

  - name: ticks stop, but not in a world that ticks, idles, is paused or has just hibernated
    input_series:
      - {series: 'human42_tick{human42_world="a"}', values: 7x40}
      - {series: 'human42_backlog_age_seconds{human42_world="a", stage="pooled"}', values: 0+60x40}
      - {series: 'human42_tick{human42_world="ticking"}', values: 7+1x40}
      - {series: 'human42_backlog_age_seconds{human42_world="ticking", stage="pooled"}', values: 0+60x40}
      - {series: 'human42_tick{human42_world="idle"}', values: 7x40}
      - {series: 'human42_backlog_age_seconds{human42_world="idle", stage="pooled"}', values: 0x40}
      - {series: 'human42_tick{human42_world="paused"}', values: 7x40}
      - {series: 'human42_backlog_age_seconds{human42_world="paused", stage="pooled"}', values: 0+60x40}
      - {series: 'human42_incidents_open{human42_world="paused", kind="paused"}', values: 1x40}
      - {series: 'human42_hibernating{human42_world="a"}', values: 0x40}
      - {series: 'human42_tick{human42_world="poor"}', values: 7x40}
      - {series: 'human42_backlog_age_seconds{human42_world="poor", stage="pooled"}', values: 0+60x40}
      - {series: 'human42_hibernating{human42_world="poor"}', values: 1x32 0x8}
    promql_expr_test:
      - expr: sum by (human42_world) (ALERTS{alertname="Human42TicksStopped", alertstate="firing"})
        eval_time: 25m
        exp_samples: []
      - expr: sum by (human42_world) (ALERTS{alertname="Human42TicksStopped", alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: '{human42_world="a"}', value: 1}]

  - name: a decision waits, while an idea may rest in the pool
    input_series:
      - {series: 'human42_backlog_age_seconds{human42_world="a", stage="decision"}', values: 0+60x30}
      - {series: 'human42_backlog_age_seconds{human42_world="b", stage="pooled"}', values: 0+60x30}
      - {series: 'human42_backlog_age_seconds{human42_world="paused", stage="decision"}', values: 0+60x30}
      - {series: 'human42_incidents_open{human42_world="paused", kind="paused"}', values: 1x30}
    promql_expr_test:
      - expr: sum by (human42_world) (ALERTS{alertname="Human42Backlog", alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: sum by (human42_world) (ALERTS{alertname="Human42Backlog", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{human42_world="a"}', value: 1}]

  - name: the month's cap is nearly spent, and a world with no cap has none
    input_series:
      - {series: 'human42_budget_spent{human42_world="a", cap="month"}', values: 80+1x20}
      - {series: 'human42_budget_cap{human42_world="a", cap="month"}', values: 100x20}
      - {series: 'human42_budget_spent{human42_world="b", cap="month"}', values: 0x20}
    promql_expr_test:
      - expr: sum by (human42_world) (ALERTS{alertname="Human42CapNearlySpent", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: sum by (human42_world) (ALERTS{alertname="Human42CapNearlySpent", alertstate="firing"})
        eval_time: 18m
        exp_samples: [{labels: '{human42_world="a"}', value: 1}]

  - name: one copy falls behind, and a drill fails
    input_series:
      - {series: 'human42_snapshot_age_seconds{human42_world="a", place="s3"}', values: 0+60x30}
      - {series: 'human42_snapshot_age_seconds{human42_world="a", place="local"}', values: 30x30}
      - {series: 'human42_drill_failed{human42_world="a"}', values: 0x10 1x20}
    promql_expr_test:
      - expr: sum by (human42_world) (ALERTS{alertname="Human42SnapshotOld", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: sum by (human42_world) (ALERTS{alertname="Human42DrillFailed", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: sum by (human42_world) (ALERTS{alertname="Human42SnapshotOld", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{human42_world="a"}', value: 1}]
      - expr: sum by (human42_world) (ALERTS{alertname="Human42DrillFailed", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{human42_world="a"}', value: 1}]

  - name: one disk is low, one is filling and one grows slowly
    input_series:
      - {series: 'human42_disk_free_bytes{human42_world="a"}', values: 5e8x400}
      - {series: 'human42_disk_free_bytes{human42_world="b"}', values: 2e10-5e6x400}
      - {series: 'human42_disk_free_bytes{human42_world="c"}', values: 2e10-1e5x400}
    promql_expr_test:
      - expr: sum by (human42_world) (ALERTS{alertname="Human42DiskLow", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{human42_world="a"}', value: 1}]
      - expr: sum by (human42_world) (ALERTS{alertname="Human42DiskFilling", alertstate="firing"})
        eval_time: 390m
        exp_samples: [{labels: '{human42_world="b"}', value: 1}]

  - name: an api that has ended lends no room to the others
    input_series:
      - {series: 'human42_observers{human42_world="a", instance="1"}', values: 95x20}
      - {series: 'human42_observers_limit{human42_world="a", instance="1"}', values: 100x20}
      - {series: 'human42_observers{human42_world="a", instance="2"}', values: 0x2}
      - {series: 'human42_observers_limit{human42_world="a", instance="2"}', values: 100x2}
    promql_expr_test:
      - expr: sum by (human42_world) (ALERTS{alertname="Human42ObserversNearLimit", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: sum by (human42_world) (ALERTS{alertname="Human42ObserversNearLimit", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{human42_world="a"}', value: 1}]

  - name: requests fail, and a health check that fails is not one of them
    input_series:
      - {series: 'http_server_request_duration_seconds_count{human42_world="a", http_route="/", http_response_status_code="200"}', values: 0+90x20}
      - {series: 'http_server_request_duration_seconds_count{human42_world="a", http_route="/", http_response_status_code="503"}', values: 0+10x20}
      - {series: 'http_server_request_duration_seconds_count{human42_world="b", http_route="/", http_response_status_code="200"}', values: 0+90x20}
      - {series: 'http_server_request_duration_seconds_count{human42_world="b", http_route="/healthz", http_response_status_code="503"}', values: 0+90x20}
    promql_expr_test:
      - expr: sum by (human42_world) (ALERTS{alertname="Human42RequestsFailing", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{human42_world="a"}', value: 1}]
