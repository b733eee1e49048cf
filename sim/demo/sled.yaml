# Three zones for a simulated sled. demo.tar.gz holds svc:/site/demo.
name: dns
images: [demo.tar.gz]
labels: {role: network}
nics:
  - {name: underlay, over: underlay0}
services:
  - fmri: svc:/site/demo:default
    properties:
      config/role: dns
      config/datalink: ${nic.underlay}
      config/listen_addr: "fd00:1122:3344:101::1"
      config/port: 53
---
name: db
images: [demo.tar.gz]
after: [dns]
labels: {role: storage}
caps: {cpus: 2, memory: 4G}
nics:
  - {name: underlay, over: underlay0, mtu: 9000}
data:
  - {name: tables, mount: /data, properties: {quota: 10G}}
services:
  - fmri: svc:/site/demo:default
    properties:
      config/role: db
      config/datalink: ${nic.underlay}
      config/dataset: ${data.tables}
      config/listen_addr: "fd00:1122:3344:101::2"
      config/port: 5432
---
name: web
images: [demo.tar.gz]
after: [db]
labels: {role: frontend}
nics:
  - {name: underlay, over: underlay0}
services:
  - fmri: svc:/site/demo:default
    properties:
      config/role: web
      config/datalink: ${nic.underlay}
      config/listen_addr: "fd00:1122:3344:101::3"
      config/port: 8080
