version: "2"
run:
  tests: true
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocognit, gocritic, lll, misspell, nilerr, rowserrcheck, unconvert, unparam]
  exclusions:
    presets: [std-error-handling]
  settings:
    lll: {line-length: 140, tab-width: 4}
    gocognit: {min-complexity: 20}
    gocritic: {disable-all: true, enabled-checks: [initClause]}
    depguard:
      rules:
        record:
          files: ["**/internal/record/*.go", "!$test"]
          allow: [$gostd]
        processes:
          files: ["!**/ancestry/*.go"]
          deny:
            - {pkg: github.com/shirou/gopsutil, desc: only ancestry reads the process table}
        sql:
          files: ["!**/internal/store/*.go", "!$test"]
          deny:
            - {pkg: database/sql, desc: only internal/store knows SQL}
            - {pkg: modernc.org/sqlite, desc: only internal/store knows SQL}
        wire:
          files: ["!**/internal/openclaw/*.go", "!**/internal/standin/*.go", "!$test"]
          deny:
            - {pkg: github.com/coder/websocket, desc: only internal/openclaw knows the gateway's wire format}
        wiring:
          files: ["!**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/clawsup/clawsup/supervisor, desc: only cmd and supervisor wire things together}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
