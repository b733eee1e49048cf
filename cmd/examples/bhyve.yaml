# A bhyve virtual machine that installs from a CD image.
name: vm
brand: bhyve
attrs: {ram: 4G, vcpus: 2, vnc: "on"}
disks:                  # zvols, kept like data; the first boots
  - {name: boot, size: 20G}
cdroms: [/var/tmp/install.iso]
nics:
  - {name: lan, over: auto}
