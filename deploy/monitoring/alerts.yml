# Prometheus alert rules. docs/monitoring.md explains them, and alerts.test.yml tests them.
groups:
  - name: human42
    rules:
      - alert: Human42NotReporting
        # The second half names the world, when others still report.
        expr: >-
          absent(max_over_time(human42_tick[1d]))
          or (max_over_time(human42_tick[1d]) unless last_over_time(human42_tick[2m]))
        for: 1m
        labels: {severity: page}
        annotations:
          summary: The world's figures have stopped, so no other alert can fire.
          remedy: Check the api, PostgreSQL and the collector, in that order. Run `human42 doctor`.

      - alert: Human42ProcessDown
        expr: human42_process_present{process!="runner"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No {{ $labels.process }} is running.
          remedy: Start one, and read its log. An engine also counts as down while Temporal is.

      - alert: Human42RunnerDown
        # A world may do without a runner.
        expr: >-
          human42_process_present{process="runner"} == 0
          and max_over_time(human42_process_present[1d]) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No runner is connected, so hooks are skipped, and patches and workloads wait.
          remedy: Check the runner and the gate, and `human42 certs list` for an expired certificate.

      - alert: Human42NoModel
        expr: >-
          human42_can_think == 0
          unless on (human42_world) human42_process_present{process!="runner"} == 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Some role has no model that answers, so the mind cannot think.
          remedy: "`human42 status` names it. Run `human42 models check`, or add a standby model."

      - alert: Human42ModelSetAside
        expr: human42_model_set_aside == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} is set aside."
          remedy: Run `human42 models check`, and check the provider's key, credit and status.

      - alert: Human42Incident
        expr: human42_incidents_open{kind=~"stall|floor"} > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The watchdog has found a {{ $labels.kind }}, and thoughts are not ending.
          remedy: "`human42 status` gives the cause, and `human42 queue stats` shows where work waits."

      - alert: Human42TicksStopped
        # The watchdog runs in the engine and the broker. This holds even if they both hang.
        expr: >-
          human42_tick == human42_tick offset 30m
          and on (human42_world) human42_backlog_age_seconds{stage=~"pooled|deliberating"} > 1800
          unless on (human42_world) human42_incidents_open{kind=~"killed|paused"} > 0
          unless on (human42_world) max_over_time(human42_hibernating[30m]) > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No tick has begun for 30 minutes, though ideas are waiting.
          remedy: Run `human42 queue stats`. If the tick waits for no model, restart the engines.

      - alert: Human42Backlog
        expr: >-
          human42_backlog_age_seconds{stage=~"moderating|assessing|decision"} > 900
          unless on (human42_world) human42_incidents_open{kind=~"killed|paused"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The oldest item at the stage "{{ $labels.stage }}" is over 15 minutes old.
          remedy: Run `human42 queue stats`. Raise the provider's `concurrency` or the cap, or add a broker.

      - alert: Human42Held
        expr: human42_incidents_open{kind=~"killed|paused"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The mind has been {{ $labels.kind }} for an hour.
          remedy: Run `human42 resume`, if that is no longer meant.

      - alert: Human42CapNearlySpent
        # The other caps are paced, and are meant to be used up.
        expr: human42_budget_spent{cap=~"month|decisions"} / human42_budget_cap > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 90% of the cap "{{ $labels.cap }}" is spent.
          remedy: Raise `monthly_usd` or the share under `[budget]`, or let paid calls stop at the cap.

      - alert: Human42SnapshotOld
        expr: human42_snapshot_age_seconds > 900
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The {{ $labels.place }} copy is over 15 minutes behind.
          remedy: Run `human42 snapshot`, which says why it fails.

      - alert: Human42DrillFailed
        expr: human42_drill_failed == 1
        labels: {severity: warning}
        annotations:
          summary: The last test of a restore failed.
          remedy: Run `human42 snapshot --drill`, which takes a new base and tests it.

      - alert: Human42DiskLow
        expr: human42_disk_free_bytes < 1e9
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The disk of the world's folder has under 1 GB free.
          remedy: Enlarge it, or lower `keep` under `[snapshots]`.

      - alert: Human42DiskFilling
        expr: predict_linear(human42_disk_free_bytes[1d], 7 * 86400) < 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: The disk of the world's folder will be full within a week.
          remedy: Enlarge it, or lower `keep` under `[snapshots]`.

      - alert: Human42ObserversNearLimit
        # A process that has ended would otherwise still count for five minutes.
        expr: >-
          sum by (human42_world) (last_over_time(human42_observers[1m]))
          / sum by (human42_world) (last_over_time(human42_observers_limit[1m])) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The live sockets are nearly all taken, and newcomers will have to poll.
          remedy: Raise `observers` under `[observatory]`, or add an api or a relay.

      - alert: Human42RequestsFailing
        expr: >-
          sum by (human42_world) (rate(http_server_request_duration_seconds_count{
            human42_world!="", http_route!="/healthz", http_response_status_code=~"5.."}[5m]))
          / sum by (human42_world) (rate(http_server_request_duration_seconds_count{
            human42_world!="", http_route!="/healthz"}[5m])) > 0.05
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Over 5% of requests fail.
          remedy: Read the api's log. For 503s, check PostgreSQL, and the size of the pooler's pools.
