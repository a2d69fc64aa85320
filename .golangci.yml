version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errname
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point one way. Tests may reach further, for the testbed.
      rules:
        no-kubernetes-client:
          files:
            - "${base-path}/*.go"
            - "${base-path}/loop/*.go"
            - "${base-path}/settletest/*.go"
            - "!$test"
          deny:
            - {pkg: k8s.io/client-go, desc: this package must work without Kubernetes}
            - {pkg: k8s.io/api/, desc: this package must work without Kubernetes}
            - {pkg: sigs.k8s.io/controller-runtime, desc: this package must work without Kubernetes}
        planners:
          files:
            - "${base-path}/rollout/*.go"
            - "${base-path}/space/*.go"
            - "${base-path}/ehpa/*.go"
            - "!$test"
          deny:
            - {pkg: k8s.io/client-go, desc: a planner has no client}
            - {pkg: sigs.k8s.io/controller-runtime, desc: a planner has no client}
            - {pkg: github.com/settle/settle, desc: a planner stands alone}
        managed:
          files: ["${base-path}/managed/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/settle/settle/rollout, desc: wiring imports only its own package}
            - {pkg: github.com/settle/settle/space, desc: wiring imports only its own package}
            - {pkg: github.com/settle/settle/ehpa, desc: wiring imports only its own package}
        rolloutctrl:
          files: ["${base-path}/rollout/rolloutctrl/**", "!$test"]
          list-mode: lax
          allow: [github.com/settle/settle/rollout, github.com/settle/settle/internal/]
          deny: &own-package-only
            - {pkg: github.com/settle/settle, desc: wiring imports only its own package}
        spacectrl:
          files: ["${base-path}/space/spacectrl/**", "!$test"]
          list-mode: lax
          allow: [github.com/settle/settle/space, github.com/settle/settle/internal/]
          deny: *own-package-only
        ehpactrl:
          files: ["${base-path}/ehpa/ehpactrl/**", "!$test"]
          list-mode: lax
          allow: [github.com/settle/settle/ehpa, github.com/settle/settle/internal/]
          deny: *own-package-only
        internal:
          files: ["${base-path}/internal/**", "!${base-path}/internal/upgrade/driver/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/settle/settle/internal/]
          deny:
            - {pkg: github.com/settle/settle, desc: internal packages import no public one}
        examples:
          files: ["${base-path}/examples/**", "${base-path}/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/settle/settle/internal, desc: examples and the tool use the public API alone}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/settle/settle]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
