---
# The specs, as YAML or JSON text. They go to sledctl on standard input, so give images by absolute paths on the sled.
sledctl_spec: ""
# Values for ${var.X}. They go on the command line, so put secrets in the spec's text.
sledctl_vars: {}
# Allows changes that make a zone afresh.
sledctl_replace: false
# Returns to the revision before if the change fails. The host fails all the same.
sledctl_rollback: false
# Snapshots the data, disks and kept root of each zone before changing it.
sledctl_snapshot: false
# How long to wait for a missing pool, key, link or image.
sledctl_wait: 0s
# Whether a zone that still waits fails the host.
sledctl_waiting_fails: false
# The generation that an earlier run reported. The launch is refused if the ledger has moved on since.
sledctl_if_generation: ""

sledctl_program: /opt/sledctl/bin/sledctl
# A settings file on the sled, if not the default.
sledctl_config: ""
