# A sled's long-lived zones: name service, and one storage zone on every U.2.
#
#   sledctl launch -f storage-sled.yaml --set prefix=fd00:1122:3344:101

name: dns
images: [/opt/oxide/internal_dns.tar.gz]
labels: {role: dns}
nics:
  - {name: underlay, over: underlay0, mtu: 9000}
data:
  - {name: records, mount: /data, properties: {quota: 1G}}
services:
  - fmri: svc:/oxide/internal_dns:default
    properties:
      config/dns_address: "[${var.prefix}::53]:53"
      config/http_address: "[${var.prefix}::53]:5353"
---
name: crucible_${pool}
each_pool: "oxp_*"
min_pools: 10
images: [/opt/oxide/crucible.tar.gz]
after: [dns]
needs_time: true
labels: {role: storage}
caps: {cpus: 2, memory: 4G}
nics:
  - {name: underlay, over: underlay0, mtu: 9000}
data:
  - name: regions
    mount: /data
    properties: {quota: 1T, compression: "off"}
services:
  - fmri: svc:/oxide/crucible/agent:default
    properties:
      config/dataset: ${data.regions}
      config/datalink: ${nic.underlay}
      config/listen_addr: ${var.prefix}::1:${index}
      config/listen_port: 32345
