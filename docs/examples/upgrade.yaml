# Two jobs run side by side, and the upgrade starts only if both have succeeded.
kind: Workflow
name: upgrade
target: G@role:web
steps:
  Update systemd settings:
    run: systemctl daemon-reload
    on_success: [Run astra-upgrade]
  Update APT cache:
    job: apt-update
    on_success: [Run astra-upgrade]
  Run astra-upgrade:
    run: astra-upgrade
    converge: all
---
kind: JobTemplate
name: apt-update
run: apt-get update
