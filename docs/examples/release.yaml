# A release that crosses everything. release-rules.yaml starts it when a VM's metadata names a new block of addresses.
kind: Workflow
name: release
survey:
  - {variable: block, question_name: Which addresses?, type: text, required: true}
steps:
  validate:
    validate_ips: {addresses_from: block}
    on_success: [approve]
  approve:
    approval: {message: Every address passed. Publish them on the fleet?, quorum: 2, timeout: 1d}
    on_success: [roll]
  roll:
    workflow: publish-addresses
    on_success: [tell]
  tell:
    emit: myorg/release/done
---
kind: Validation
name: default
openstack: {mode: mock}
validators: [{node: web-1}]
sites: [{name: outside, node: probe}]
ip_echo: ["http://127.0.0.1:8081/"]
targets: ["http://127.0.0.1:8082/"]
inbound_check_types: [tcp]
inbound_ports: [18080]
---
kind: JobTemplate
name: record-addresses
run: echo "$OPSMESH_NODE $VAR_block" >> /var/tmp/released-addresses
---
kind: Rollout
name: publish-addresses
job: record-addresses
stages:
  - name: canary
    groups: [{name: first, target: web-2}]
  - name: rest
    groups: [{name: web, target: G@role:web, max_concurrency: 50%}]
---
kind: Subscription
name: releases
tags: [myorg/release/*]
url: http://127.0.0.1:8080
