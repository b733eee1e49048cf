# A whole OmniOS zone that is updated by itself.
name: app
brand: ipkg
caps: {cpus: 2, memory: 2G}
nics:
  - {name: lan, over: auto, address: 192.0.2.10/24, gateway: 192.0.2.1}
dns: {servers: [192.0.2.53]}
data:                   # datasets that outlive the root
  - {name: files, mount: /data, properties: {quota: 20G}}
packages: [developer/versioning/git]
