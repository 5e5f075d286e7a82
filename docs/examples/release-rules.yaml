# Starts the workflow of release.yaml. Apply it with --target and the name of the VM whose metadata is to be watched.
- name: releases
  hosts: localhost
  sources:
    - derad6709.metadata-watcher.gce_imds:
        endpoint: http://127.0.0.1:8083/computeMetadata/v1 # leave this out on a real VM
        initial: ignore
        watch: [{key: release-block}]
  rules:
    - name: a new block
      condition: event.key == "release-block" and event.removed is not defined
      action:
        run_workflow_template:
          name: release
          organization: Default
          job_args: {extra_vars: {block: "{{ event.new_value }}"}}
