# PostgreSQL on OmniOS, with its tables on a delegated dataset.
name: postgres
brand: sparse
labels: {role: database}
caps: {cpus: 2, memory: 4G}
nics:
  - {name: lan, over: auto, address: 192.0.2.12/24, gateway: 192.0.2.1}
dns: {servers: [192.0.2.53]}
data:
  - name: tables
    mount: /data
    properties: {quota: 100G, recordsize: 16K, compression: lz4}
packages: [ooce/database/postgresql-17]
setup:                  # once for each root; the data may be older than that
  - chown postgres:postgres /data
  - >-
    test -f /data/17/PG_VERSION ||
    su postgres -c '/opt/ooce/pgsql-17/bin/initdb -D /data/17'
services:
  - fmri: ooce/database/postgresql17
    properties:
      application/datadir: /data/17
ready: /opt/ooce/pgsql-17/bin/pg_isready
