# Alerts on sledctl status --metrics. Test them with: promtool test rules alerts_test.yml
groups:
  - name: sledctl
    rules:
      - alert: SledctlUnusable
        expr: sledctl_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "sledctl cannot read the ledger or the host on {{ $labels.instance }}"
          next: sledctl doctor

      - alert: SledctlMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?sledctl.prom"} > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "sledctl's metrics on {{ $labels.instance }} are over 10 minutes old"
          next: sledctl status --metrics

      - alert: SledctlZoneFailed
        expr: sledctl_zones{state="failed"} > 0
        labels: {severity: critical}
        annotations:
          summary: "Failed zones on {{ $labels.instance }}: {{ $value }}"
          next: sledctl status

      - alert: SledctlZoneDown
        expr: sledctl_zones_down > ignoring (state) sledctl_zones{state="failed"}
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Zones that should run on {{ $labels.instance }} and do not: {{ $value }}"
          next: sledctl status

      - alert: SledctlWaiting
        expr: sledctl_waits > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Zones or sets on {{ $labels.instance }} wait for: {{ $labels.reason }}"
          next: sledctl status

      - alert: SledctlRolloutHalted
        expr: sledctl_rollouts_halted > 0
        labels: {severity: warning}
        annotations:
          summary: "Halted roll-outs on {{ $labels.instance }}: {{ $value }}"
          next: sledctl status

      - alert: SledctlDrift
        expr: sledctl_zones_drifted > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Zones that differ from their spec on {{ $labels.instance }}: {{ $value }}"
          next: sledctl status

      - alert: SledctlPoolMissing
        expr: sledctl_pools_expected - sledctl_pools_present > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Pools absent or unusable on {{ $labels.instance }}: {{ $value }}"
          next: sledctl pools

      - alert: SledctlLedgerForked
        expr: sledctl_ledger_forked == 1
        labels: {severity: critical}
        annotations:
          summary: "The ledger's copies on {{ $labels.instance }} have forked"
          next: sledctl ledger status

      - alert: SledctlLedgerCopyBad
        expr: sledctl_ledger_copies{health!~"good|forked"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A ledger copy on {{ $labels.instance }} is {{ $labels.health }}"
          next: sledctl ledger status

      - alert: SledctlCleanupOwed
        expr: sledctl_cleanup_owed > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Zones with unfinished cleanup on {{ $labels.instance }}: {{ $value }}"
          next: sledctl gc

      - alert: SledctlSpaceLeaked
        expr: sledctl_leaked_bytes > 1024 * 1024 * 1024
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value | humanize1024 }}B look leaked on {{ $labels.instance }}"
          next: sledctl gc
