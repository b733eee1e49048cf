# A web server on OmniOS, with its package and its files.
name: www
brand: sparse
labels: {role: web}
caps: {cpus: 1, memory: 512M}
nics:
  - {name: lan, over: auto, address: 192.0.2.11/24, gateway: 192.0.2.1}
dns: {servers: [192.0.2.53]}
packages: [ooce/server/nginx]
files:                  # source: FILE would read one from beside this spec
  - path: /etc/opt/ooce/nginx/nginx.conf
    restart: network/http:nginx
    content: |
      events {}
      http {
        include mime.types;
        server {
          listen 80;
          root /srv/www;
        }
      }
  - path: /srv/www/index.html
    content: |
      <h1>This is ${name}.</h1>
services:
  - fmri: network/http:nginx
ready: curl -fsS localhost
