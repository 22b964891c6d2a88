version: "2"
run:
  build-tags: [long, browser, slurm, sst]
linters:
  default: standard
  enable:
    - misspell
    - revive
    - unconvert
  settings:
    misspell:
      ignore-rules:
        - rela # ELF
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
