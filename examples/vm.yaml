# One virtual machine's zone, from a template that is filled in at each launch.
#
#   sledctl launch -f vm.yaml --set id=7b24c1d0 --set address=fd00:1122:3344:101::9 --set token=s3cret

name: vm-${var.id}
images: [/opt/oxide/propolis-server.tar.gz]
on_boot: stop                 # a VM does not come back by itself after a host reboot
labels: {role: vm}
caps: {cpus: 4, memory: 16G}
limitpriv: [default, dtrace_proc]
devices: [/dev/vmmctl, /dev/viona, "/dev/vmm/*"]
mounts:
  - {source: /opt/isos, dir: /isos, read_only: true}
nics:
  - {name: control, over: underlay0, mtu: 9000}
services:
  - fmri: svc:/system/illumos/propolis-server:vm-${var.id}
    properties:
      config/datalink: ${nic.control}
      config/server_addr: "[${var.address}]:12400"
      config/token: {value: "${var.token}", secret: true}
