# Each alert fires for the host "bad" on time and no sooner, and not for the host "fine".
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'sledctl_up{instance="bad"}', values: 0x90}
      - {series: 'sledctl_up{instance="fine"}', values: 1x90}
    alert_rule_test:
      - {alertname: SledctlUnusable, eval_time: 4m}
      - alertname: SledctlUnusable
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations: {summary: "sledctl cannot read the ledger or the host on bad", next: sledctl doctor}

  - interval: 1m
    input_series:
      - {series: 'node_textfile_mtime_seconds{instance="bad",file="/var/run/metrics/sledctl.prom"}', values: 0x90}
      - {series: 'node_textfile_mtime_seconds{instance="bad",file="other.prom"}', values: 0x90}
      - {series: 'node_textfile_mtime_seconds{instance="fine",file="sledctl.prom"}', values: 0+60x90}
    alert_rule_test:
      - {alertname: SledctlMetricsStale, eval_time: 15m}
      - alertname: SledctlMetricsStale
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, file: /var/run/metrics/sledctl.prom}
            exp_annotations: {summary: "sledctl's metrics on bad are over 10 minutes old", next: sledctl status --metrics}

  - interval: 1m
    input_series:
      - {series: 'sledctl_zones{instance="bad",state="failed"}', values: 0 2}
      - {series: 'sledctl_zones{instance="fine",state="running"}', values: 3 3}
    alert_rule_test:
      - {alertname: SledctlZoneFailed, eval_time: 0m}
      - alertname: SledctlZoneFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical, state: failed}
            exp_annotations: {summary: "Failed zones on bad: 2", next: sledctl status}

  - interval: 1m
    input_series:
      - {series: 'sledctl_zones_down{instance="bad"}', values: 2x90}
      - {series: 'sledctl_zones{instance="bad",state="failed"}', values: 1x90}
      - {series: 'sledctl_zones_down{instance="fine"}', values: 1x90}
      - {series: 'sledctl_zones{instance="fine",state="failed"}', values: 1x90}
    alert_rule_test:
      - {alertname: SledctlZoneDown, eval_time: 14m}
      - alertname: SledctlZoneDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations: {summary: "Zones that should run on bad and do not: 2", next: sledctl status}

  - interval: 1m
    input_series:
      - {series: 'sledctl_waits{instance="bad",reason="key"}', values: 1x90}
      - {series: 'sledctl_waits{instance="fine",reason="pool"}', values: 10x9 0x80}
    alert_rule_test:
      - {alertname: SledctlWaiting, eval_time: 14m}
      - alertname: SledctlWaiting
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, reason: key}
            exp_annotations: {summary: "Zones or sets on bad wait for: key", next: sledctl status}

  - interval: 1m
    input_series:
      - {series: 'sledctl_rollouts_halted{instance="bad"}', values: 0 1}
      - {series: 'sledctl_rollouts_halted{instance="fine"}', values: 0 0}
    alert_rule_test:
      - {alertname: SledctlRolloutHalted, eval_time: 0m}
      - alertname: SledctlRolloutHalted
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: "Halted roll-outs on bad: 1", next: sledctl status}

  - interval: 1m
    input_series:
      - {series: 'sledctl_zones_drifted{instance="bad"}', values: 2x90}
      - {series: 'sledctl_zones_drifted{instance="fine"}', values: 1x15 0x75}
    alert_rule_test:
      - {alertname: SledctlDrift, eval_time: 59m}
      - alertname: SledctlDrift
        eval_time: 1h
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: "Zones that differ from their spec on bad: 2", next: sledctl status}

  - interval: 1m
    input_series:
      - {series: 'sledctl_pools_expected{instance="bad"}', values: 10x90}
      - {series: 'sledctl_pools_present{instance="bad"}', values: 9x90}
      - {series: 'sledctl_pools_expected{instance="fine"}', values: 10x90}
      - {series: 'sledctl_pools_present{instance="fine"}', values: 0 6 10x88}
    alert_rule_test:
      - {alertname: SledctlPoolMissing, eval_time: 9m}
      - alertname: SledctlPoolMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations: {summary: "Pools absent or unusable on bad: 1", next: sledctl pools}

  - interval: 1m
    input_series:
      - {series: 'sledctl_ledger_forked{instance="bad"}', values: 0 1}
      - {series: 'sledctl_ledger_forked{instance="fine"}', values: 0 0}
    alert_rule_test:
      - {alertname: SledctlLedgerForked, eval_time: 0m}
      - alertname: SledctlLedgerForked
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: bad, severity: critical}
            exp_annotations: {summary: "The ledger's copies on bad have forked", next: sledctl ledger status}

  - interval: 1m
    input_series:
      - {series: 'sledctl_ledger_copies{instance="bad",health="away"}', values: 1x90}
      - {series: 'sledctl_ledger_copies{instance="fine",health="good"}', values: 2x90}
    alert_rule_test:
      - {alertname: SledctlLedgerCopyBad, eval_time: 14m}
      - alertname: SledctlLedgerCopyBad
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning, health: away}
            exp_annotations: {summary: "A ledger copy on bad is away", next: sledctl ledger status}

  - interval: 1m
    input_series:
      - {series: 'sledctl_cleanup_owed{instance="bad"}', values: 1x90}
      - {series: 'sledctl_cleanup_owed{instance="fine"}', values: 1x15 0x75}
    alert_rule_test:
      - {alertname: SledctlCleanupOwed, eval_time: 59m}
      - alertname: SledctlCleanupOwed
        eval_time: 1h
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: "Zones with unfinished cleanup on bad: 1", next: sledctl gc}

  - interval: 1m
    input_series:
      - {series: 'sledctl_leaked_bytes{instance="bad"}', values: 2147483648x90}
      - {series: 'sledctl_leaked_bytes{instance="fine"}', values: 1048576x90}
    alert_rule_test:
      - {alertname: SledctlSpaceLeaked, eval_time: 59m}
      - alertname: SledctlSpaceLeaked
        eval_time: 1h
        exp_alerts:
          - exp_labels: {instance: bad, severity: info}
            exp_annotations: {summary: "2GiB look leaked on bad", next: sledctl gc}
