# A rollout with gates before a stage, before a group and after the stage, and a webhook that hears of each
# as it would from Azure Fleet Manager.
kind: JobTemplate
name: refresh-packages
run: apt-get update
---
kind: Rollout
name: fleet
job: refresh-packages
stages:
  - name: stage-1
    before: [{message: before-stage}]
    groups:
      - name: group-1
        target: G@role:web
        before: [{message: before group}]
    after: [{message: stage-after}]
---
kind: Subscription
name: fleet-gates
tags: [mesh/gate/*]
url: http://127.0.0.1:8080
schema: azure-fleet
