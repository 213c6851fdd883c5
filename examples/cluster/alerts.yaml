# Prometheus rules for the metrics of `warpguard stats --prometheus`. They go by the time of the last
# event, which holds at a first scrape and through a log's rotation, where a counter's rise does not.
groups:
  - name: warpguard
    rules:
      - alert: WarpGuardViolation
        expr: time() - warpguard_last_event_timestamp_seconds{event="violation"} < 900
        labels:
          severity: critical
        annotations:
          summary: A GPU program on {{ $labels.instance }} made a bad jump or a memory error
      - alert: WarpGuardRefusal
        expr: time() - warpguard_last_event_timestamp_seconds{event="refusal"} < 900
        labels:
          severity: warning
        annotations:
          summary: GPU code on {{ $labels.instance }} was refused
      - alert: WarpGuardUnusableEntries
        expr: warpguard_cache_unusable_entries > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The cache on {{ $labels.instance }} has unusable entries ({{ $labels.reason }})
