---
sleds:
  vars:
    ansible_user: root
    sledctl_spec: "{{ lookup('ansible.builtin.file', playbook_dir ~ '/../storage-sled.yaml') }}"
  hosts:
    sled1.example.net: {sledctl_vars: {prefix: "fd00:1122:3344:101"}}
    sled2.example.net: {sledctl_vars: {prefix: "fd00:1122:3344:102"}}
    sled3.example.net: {sledctl_vars: {prefix: "fd00:1122:3344:103"}}
