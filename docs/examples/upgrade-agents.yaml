# Agents upgrade themselves, one first and then a quarter at a time. Send them the program, and then start the rollout:
#   opsmesh cp opsmesh-node 'G@role:web:/usr/bin/opsmesh-node.new' --mode 0755
#   opsmesh run start upgrade-agents --wait
kind: JobTemplate
name: upgrade-agent
vars: {program: /usr/bin/opsmesh-node}
timeout: 5m
# The step outlives the agent, and only the new one can report that it has ended.
run: |
  set -e
  "$VAR_program.new" --version
  ln -f "$VAR_program" "$VAR_program.old"
  mv "$VAR_program.new" "$VAR_program"
  systemctl restart opsmesh-node
---
kind: Rollout
name: upgrade-agents
job: upgrade-agent
stages:
  - name: canary
    groups: [{name: first, target: web-01}]
  - name: rest
    groups: [{name: web, target: "G@role:web and not web-01", max_concurrency: 25%}]
