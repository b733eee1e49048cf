# A sled's zone, made afresh from its images at each start.
name: db
brand: omicron1
images: [/opt/oxide/db.tar.gz]
caps: {cpus: 2, memory: 4G}
nics:
  - {name: underlay, over: auto}
data:                   # datasets that outlive the root
  - {name: tables, mount: /data, properties: {quota: 100G}}
services:
  - fmri: site/db
    properties:
      config/datalink: ${nic.underlay}
      config/port: 5432
