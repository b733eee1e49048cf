# Two web servers on OmniOS that share their settings through an anchor.
#
#   sledctl launch -f omnios-web.yaml

x-web: &web
  brand: lipkg                # its root is kept across stops
  install_args: [-e, ooce/server/nginx]
  labels: {role: web}
  caps: {cpus: 0.5, memory: 512M}
  data:
    - {name: site, mount: /srv/www, properties: {quota: 20G, compression: lz4}}
  services:
    - fmri: network/http:nginx
---
<<: *web
name: web1
nics:
  - {name: lan, over: e1000g0, address: 192.0.2.11/24, gateway: 192.0.2.1}
---
<<: *web
name: web2
nics:
  - {name: lan, over: e1000g0, address: 192.0.2.12/24, gateway: 192.0.2.1}
