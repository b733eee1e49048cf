# A bhyve virtual machine from a cloud image, set up by cloud-init.
name: vm
brand: bhyve
attrs:
  ram: 4G
  vcpus: 2
  cloud-init: "on"      # gives the guest its name, address, DNS and this key
  sshkey: /root/.ssh/id_ed25519.pub
disks:                  # zvols, kept like data; the first boots
  - name: boot
    size: 20G
    image: /var/tmp/debian.raw    # or {url: URL, sha256: DIGEST}
nics:
  - {name: lan, over: auto, address: 192.0.2.11/24, gateway: 192.0.2.1}
dns: {servers: [192.0.2.53]}
