---
# ansible-playbook -i inventory.yml site.yml [--check]
- name: Run each sled's zones
  hosts: sleds
  gather_facts: false
  roles:
    - sledctl
