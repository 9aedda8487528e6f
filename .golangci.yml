version: "2"

linters:
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [rela]
    # Imports point one way; docs/architecture.md draws the layers.
    depguard:
      rules:
        stack:
          files: ["${config-path}/stack/*.go", "${config-path}/internal/codemap/*.go", "!$test"]
          allow: [$gostd]
        unwind:
          files: ["**/internal/unwind/**", "${config-path}/internal/marks/*.go", "${config-path}/internal/labels/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/truestack-dev/truestack/stack
            - github.com/truestack-dev/truestack/internal/codemap
            - github.com/truestack-dev/truestack/internal/unwind
        leaves:
          files: ["**/internal/atomicfile/**", "**/internal/failure/**", "**/internal/output/terminal/**", "**/internal/version/**", "!$test"]
          list-mode: lax
          deny: &ours
            - pkg: github.com/truestack-dev/truestack
              desc: it is in a higher layer
        arch-and-format:
          files: ["**/internal/arch/**", "**/internal/format/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/truestack-dev/truestack/stack
            - github.com/truestack-dev/truestack/internal/codemap
            - github.com/truestack-dev/truestack/internal/unwind
            - github.com/truestack-dev/truestack/internal/arch
            - github.com/truestack-dev/truestack/internal/format
        symbolize-and-runtime:
          files: ["${config-path}/symbolize/*.go", "${config-path}/vmtrace/*.go", "**/internal/symbols/**", "**/internal/runtime/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/truestack-dev/truestack/stack
            - github.com/truestack-dev/truestack/internal/codemap
            - github.com/truestack-dev/truestack/internal/unwind
            - github.com/truestack-dev/truestack/symbolize
            - github.com/truestack-dev/truestack/internal/arch
            - github.com/truestack-dev/truestack/internal/atomicfile
            - github.com/truestack-dev/truestack/internal/capture$
            - github.com/truestack-dev/truestack/internal/capture/plan
            - github.com/truestack-dev/truestack/internal/clock
            - github.com/truestack-dev/truestack/internal/procfs
            - github.com/truestack-dev/truestack/internal/format
            - github.com/truestack-dev/truestack/internal/labels
            - github.com/truestack-dev/truestack/internal/marks
            - github.com/truestack-dev/truestack/internal/output/terminal
            - github.com/truestack-dev/truestack/internal/runtime
            - github.com/truestack-dev/truestack/internal/symbols
        capture:
          files: ["**/internal/capture/**", "**/internal/procfs/**", "**/internal/clock/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/truestack-dev/truestack/stack
            - github.com/truestack-dev/truestack/internal/unwind
            - github.com/truestack-dev/truestack/internal/arch
            - github.com/truestack-dev/truestack/internal/capture
            - github.com/truestack-dev/truestack/internal/clock
            - github.com/truestack-dev/truestack/internal/format
            - github.com/truestack-dev/truestack/internal/failure
            - github.com/truestack-dev/truestack/internal/procfs
        process:
          files: ["**/internal/process/**", "!**/processtest/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/truestack-dev/truestack/stack
            - github.com/truestack-dev/truestack/internal/arch
            - github.com/truestack-dev/truestack/internal/capture
            - github.com/truestack-dev/truestack/internal/clock
            - github.com/truestack-dev/truestack/internal/codemap
            - github.com/truestack-dev/truestack/internal/format
            - github.com/truestack-dev/truestack/internal/labels
            - github.com/truestack-dev/truestack/internal/marks
            - github.com/truestack-dev/truestack/internal/process/
            - github.com/truestack-dev/truestack/internal/procfs
            - github.com/truestack-dev/truestack/internal/runtime
            - github.com/truestack-dev/truestack/internal/symbols
            - github.com/truestack-dev/truestack/internal/unwind
        model:
          files: ["**/internal/profile/**", "**/internal/dumped/**", "!**/profiletest/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/truestack-dev/truestack/stack
            - github.com/truestack-dev/truestack/internal/labels
            - github.com/truestack-dev/truestack/internal/marks
            - github.com/truestack-dev/truestack/internal/output/terminal
            - github.com/truestack-dev/truestack/internal/profile
        input:
          files: ["**/internal/input/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/truestack-dev/truestack/stack
            - github.com/truestack-dev/truestack/internal/failure
            - github.com/truestack-dev/truestack/internal/input
            - github.com/truestack-dev/truestack/internal/labels
            - github.com/truestack-dev/truestack/internal/marks
            - github.com/truestack-dev/truestack/internal/profile
        output:
          files: ["**/internal/output/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/truestack-dev/truestack/stack
            - github.com/truestack-dev/truestack/internal/atomicfile
            - github.com/truestack-dev/truestack/internal/output
            - github.com/truestack-dev/truestack/internal/dumped
            - github.com/truestack-dev/truestack/internal/failure
            - github.com/truestack-dev/truestack/internal/labels
            - github.com/truestack-dev/truestack/internal/marks
            - github.com/truestack-dev/truestack/internal/profile
        shared-jobs:
          files: ["**/internal/tracker/**", "**/internal/probe/**", "**/internal/firmware/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/truestack-dev/truestack/stack
            - github.com/truestack-dev/truestack/internal/arch
            - github.com/truestack-dev/truestack/internal/capture
            - github.com/truestack-dev/truestack/internal/clock
            - github.com/truestack-dev/truestack/internal/codemap
            - github.com/truestack-dev/truestack/internal/failure
            - github.com/truestack-dev/truestack/internal/format
            - github.com/truestack-dev/truestack/internal/labels
            - github.com/truestack-dev/truestack/internal/marks
            - github.com/truestack-dev/truestack/internal/output/terminal
            - github.com/truestack-dev/truestack/internal/process
            - github.com/truestack-dev/truestack/internal/procfs
            - github.com/truestack-dev/truestack/internal/profile
            - github.com/truestack-dev/truestack/internal/runtime
            - github.com/truestack-dev/truestack/internal/symbols
            - github.com/truestack-dev/truestack/internal/unwind
        jobs:
          files: ["**/internal/**", "!**/internal/cli/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/truestack-dev/truestack$
              desc: only commands may import a command
            - pkg: github.com/truestack-dev/truestack/internal/cli
              desc: only commands may import a command
        runtimes:
          files: [$all, "!**/internal/runtime/**", "!${config-path}/test/toy/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/truestack-dev/truestack/internal/runtime
              desc: ask for it through the contract in internal/runtime/vm
          allow:
            - github.com/truestack-dev/truestack/internal/runtime/known$
            - github.com/truestack-dev/truestack/internal/runtime/vm$
        contract:
          files: ["${config-path}/internal/runtime/vm/*.go", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/truestack-dev/truestack/internal/runtime
              desc: the contract knows no runtime
        go-table:
          files: [$all, "!**/internal/runtime/golang/**", "!${config-path}/internal/symbols/golang.go", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/truestack-dev/truestack/internal/format/pclntab
              desc: ask internal/symbols for names, and the contract in internal/runtime/vm for the rest
        toy:
          files: [$all, "!${config-path}/test/toy/**", "!**/internal/runtime/toy/**"]
          list-mode: lax
          deny:
            - pkg: github.com/truestack-dev/truestack/internal/runtime/toy
              desc: only test/toy registers it
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/truestack-dev/truestack]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
