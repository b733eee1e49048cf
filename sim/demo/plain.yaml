# Two zones for a simulated OmniOS host. Their roots come with system-log.
name: loghost
brand: sparse
labels: {role: logs}
nics:
  - {name: net, over: underlay0}
data:
  - {name: logs, mount: /data, properties: {quota: 10G}}
services:
  - fmri: svc:/system/system-log:default
    properties:
      config/log_from_remote: true
---
name: web
brand: lipkg
after: [loghost]
labels: {role: frontend}
nics:
  - {name: net, over: underlay0}
services:
  - fmri: svc:/system/system-log:default
    properties:
      config/log_from_remote: false
