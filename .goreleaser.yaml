version: 2
project_name: brume

before:
  hooks:
    - sh deploy/stage.sh

builds:
  - main: ./host/cmd/brume
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    goos: [linux]
    goarch: [amd64, arm64, arm]
    goarm: ["7"]
    ldflags: ["-s -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    name_template: "brume_{{ .Version }}_linux_{{ .Arch }}{{ with .Arm }}v{{ . }}{{ end }}"
    wrap_in_directory: true
    files:
      - LICENSE
      - { src: docs/deploy.md, strip_parent: true }
      - { src: bin/stage/modules/*, dst: modules, strip_parent: true }
      - { src: bin/stage/completions/*, dst: completions, strip_parent: true }
      - { src: deploy/brume.service, dst: systemd, strip_parent: true }
      - { src: deploy/sysusers.conf, dst: systemd, strip_parent: true }
      - { src: deploy/alerts.yml, dst: prometheus, strip_parent: true }

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    description: Stateful WebAssembly actors between MQTT, Kafka and files
    homepage: https://github.com/brume-edge/brume
    maintainer: The Brume project <brume@example.invalid>
    license: Apache-2.0
    section: net
    recommends: [ca-certificates]
    contents:
      - { src: LICENSE, dst: /usr/share/doc/brume/copyright }
      - { src: docs/deploy.md, dst: /usr/share/doc/brume/deploy.md }
      - { src: bin/stage/modules/*, dst: /usr/share/brume/modules/, file_info: { mode: 0644 } }
      - { src: bin/stage/completions/brume.bash, dst: /usr/share/bash-completion/completions/brume }
      - { src: bin/stage/completions/brume.fish, dst: /usr/share/fish/vendor_completions.d/brume.fish }
      - { src: bin/stage/completions/brume.zsh, dst: /usr/share/zsh/vendor-completions/_brume }
      - { src: deploy/brume.service, dst: /usr/lib/systemd/system/brume.service }
      - { src: deploy/sysusers.conf, dst: /usr/lib/sysusers.d/brume.conf }
      - { src: deploy/alerts.yml, dst: /usr/share/brume/prometheus/alerts.yml }
      - { src: deploy/debian/env, dst: /etc/brume/env, type: config|noreplace, file_info: { mode: 0600 } }
    scripts:
      postinstall: deploy/debian/postinst
      preremove: deploy/debian/prerm

checksum:
  name_template: checksums.txt

release:
  draft: true
