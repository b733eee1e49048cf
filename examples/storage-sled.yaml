# A storage sled: name service, time, a database, and one Crucible on every U.2.
#
#   sledctl launch -f storage-sled.yaml --set prefix=fd00:1122:3344:101
#
# underlay_stub0 is the etherstub under the host's own underlay0. The sled agent
# makes it at each boot; on a sled without the agent, something else must:
#
#   dladm create-etherstub -t underlay_stub0

name: dns
images: [/opt/oxide/internal_dns.tar.gz]
labels: {role: dns}
nics:
  - {name: underlay, over: underlay_stub0, mtu: 9000}
data:
  - {name: records, mount: /data, properties: {quota: 1G}}
services:
  - fmri: svc:/oxide/zone-network-setup:default
    properties:
      config/datalink: ${nic.underlay}
      config/static_addr: ${var.prefix}::53
      config/gateway: ${var.prefix}::1
  - fmri: svc:/oxide/internal_dns:default
    properties:
      config/dns_address: "[${var.prefix}::53]:53"
      config/http_address: "[${var.prefix}::53]:5353"
---
name: ntp
images: [/opt/oxide/ntp.tar.gz]
after: [dns]
labels: {role: time}
limitpriv: [default, sys_time, proc_priocntl]
nics:
  - {name: underlay, over: underlay_stub0, mtu: 9000}
services:
  - fmri: svc:/oxide/zone-network-setup:default
    properties:
      config/datalink: ${nic.underlay}
      config/static_addr: ${var.prefix}::123
      config/gateway: ${var.prefix}::1
  - fmri: svc:/oxide/chrony-setup:default
    properties:
      config/server: ntp.example.org
  - fmri: svc:/oxide/ntp:default
---
name: cockroachdb
images: [/opt/oxide/cockroachdb.tar.gz]
after: [dns, ntp]
needs_time: true
labels: {role: database}
nics:
  - {name: underlay, over: underlay_stub0, mtu: 9000}
data:
  - {name: store, mount: /data}
services:
  - fmri: svc:/oxide/zone-network-setup:default
    properties:
      config/datalink: ${nic.underlay}
      config/static_addr: ${var.prefix}::db
      config/gateway: ${var.prefix}::1
  - fmri: svc:/oxide/cockroachdb:default
    properties:
      config/listen_addr: "[${var.prefix}::db]:32221"
      config/store: /data
---
name: crucible_${pool}
each_pool: "oxp_*"
min_pools: 10
images: [/opt/oxide/crucible.tar.gz]
after: [dns, ntp]
needs_time: true
labels: {role: storage}
caps: {cpus: 2, memory: 4G}
nics:
  - {name: underlay, over: underlay_stub0, mtu: 9000}
data:
  # Crucible's clients encrypt what they store, so its regions lie outside crypt.
  - name: regions
    mount: /data
    encrypted: false
    properties: {quota: 1T, compression: "off"}
services:
  - fmri: svc:/oxide/zone-network-setup:default
    properties:
      config/datalink: ${nic.underlay}
      config/static_addr: ${var.prefix}::1:${index}
      config/gateway: ${var.prefix}::1
  - fmri: svc:/oxide/crucible/agent:default
    properties:
      config/dataset: ${data.regions}
      config/listen_addr: ${var.prefix}::1:${index}
      config/listen_port: 32345
