# A small OmniOS zone that shares the host's /usr.
name: web
brand: sparse
caps: {cpus: 1, memory: 1G}
nics:
  - {name: lan, over: auto, address: 192.0.2.10/24, gateway: 192.0.2.1}
dns: {servers: [192.0.2.53]}
data:                   # datasets that outlive the root
  - {name: files, mount: /data, properties: {quota: 20G}}
packages: [ooce/server/nginx]
services:
  - fmri: network/http:nginx
