#cloud-config
# Joins a VM, whose image has the opsmesh package, as an agent. Anything on the VM can read its user data,
# so give the token a short life: opsmesh token create web-vms --role agent --label role=web --ttl 1h
write_files:
  - path: /etc/opsmesh/node.env
    permissions: "0600"
    content: |
      ROLE=agent
      OPSMESH_JOIN=s1:7400,s2:7400,s3:7400
      OPSMESH_TOKEN=JOIN-TOKEN
runcmd:
  - [systemctl, enable, --now, opsmesh-node]
