version: 2
project_name: opsmesh
dist: bin/dist

before:
  hooks:
    - sh -c 'mkdir -p bin/completions && for shell in bash zsh fish; do CGO_ENABLED=0 go run -trimpath ./cmd/console completion $shell > bin/completions/opsmesh.$shell || exit; done'

builds:
  - &program
    id: console
    main: ./cmd/console
    binary: opsmesh
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X opsmesh/mesh/schema.Version={{ .Version }}"]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
  - <<: *program
    id: node
    main: ./cmd/node
    binary: opsmesh-node
    targets: [linux_amd64, linux_arm64]

archives:
  - allow_different_binary_count: true
    format_overrides: [{goos: windows, formats: [zip]}]
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs
      - {src: bin/completions/*, dst: completions, strip_parent: true}
      - {src: cmd/node/service/opsmesh-node.service, dst: systemd, strip_parent: true}
      - {src: cmd/node/service/node.env, dst: systemd, strip_parent: true}

nfpms:
  - formats: [deb]
    maintainer: The opsmesh maintainers
    description: Terminal operations console over a mesh of nodes
    license: Apache-2.0
    section: admin
    suggests: [ansible-core, git, subversion]
    contents:
      - {src: cmd/node/service/opsmesh-node.service, dst: /usr/lib/systemd/system/opsmesh-node.service}
      - {src: cmd/node/service/node.env, dst: /etc/opsmesh/node.env, type: config|noreplace, file_info: {mode: 0600}}
      - {src: bin/completions/opsmesh.bash, dst: /usr/share/bash-completion/completions/opsmesh}
      - {src: bin/completions/opsmesh.zsh, dst: /usr/share/zsh/vendor-completions/_opsmesh}
      - {src: bin/completions/opsmesh.fish, dst: /usr/share/fish/vendor_completions.d/opsmesh.fish}
      - {src: docs, dst: /usr/share/doc/opsmesh, type: tree}
      - {src: LICENSE, dst: /usr/share/doc/opsmesh/copyright}
    scripts:
      postinstall: cmd/node/service/postinstall
      preremove: cmd/node/service/preremove
      postremove: cmd/node/service/postremove

checksum: {name_template: checksums.txt}
snapshot: {version_template: "{{ .Env.VERSION }}"}
changelog: {disable: true}
