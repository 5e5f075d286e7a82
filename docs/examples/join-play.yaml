# Installs the package on every host and joins it as an agent, with the labels of the token:
#   opsmesh token create web --role agent --label role=web > agent.token
#   ansible-playbook -i hosts join-play.yaml -e package=opsmesh.deb -e join=s1,s2,s3 -e token_file=agent.token
- name: Join an opsmesh mesh
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Copy the package
      ansible.builtin.copy:
        src: "{{ package }}"
        dest: /var/cache/apt/archives/opsmesh.deb
        mode: "0644"
      tags: [install]
    - name: Install it
      ansible.builtin.apt:
        deb: /var/cache/apt/archives/opsmesh.deb
      tags: [install]
    - name: Say how to join
      ansible.builtin.copy:
        dest: "{{ env_file | default('/etc/opsmesh/node.env') }}"
        mode: "0600"
        content: |
          ROLE=agent
          OPSMESH_NAME={{ inventory_hostname }}
          OPSMESH_JOIN={{ join }}
          OPSMESH_TOKEN={{ lookup('file', token_file) }}
      no_log: true
    - name: Start the node
      ansible.builtin.systemd:
        name: opsmesh-node
        enabled: true
        state: started
      tags: [start]
