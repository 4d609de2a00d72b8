# Alerts for Prometheus: list this file under rule_files. The scrape job must be named swhen.
groups:
  - name: swhen
    rules:
      - alert: SwhenDown
        expr: up{job="swhen"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "swhend on {{ $labels.instance }} cannot be scraped. Slurm goes on without it."
      - alert: SwhenGivesNoOdds
        expr: swhen_gives_odds == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "swhend on {{ $labels.instance }} gives no odds. `swhen status` says why."
      - alert: SwhenProblem
        expr: swhen_problem{part!="odds"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "swhend has a problem with {{ $labels.part }}. `swhen status` says what."
      - alert: SwhenPluginTimesOut
        expr: rate(swhen_plugin_timeouts_total[30m]) > 0.05 * rate(swhen_plugin_seconds_count[30m])
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "More than 5% of the plugin's calls get no answer in time."
      - alert: SwhenBoundsMissed
        expr: swhen_within_bound_ratio < 0.8
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of jobs start within their 90% bound."
      - alert: SlurmLongWaits
        expr: swhen_expected_wait_seconds > 24 * 3600
        for: 1h
        labels: {severity: info}
        annotations:
          summary: >-
            Half of the jobs waiting in {{ $labels.partition }} (GPU type {{ $labels.gpu_type }})
            will have waited {{ $value | humanizeDuration }} or more.
