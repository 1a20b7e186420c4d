version: "2"
run:
  build-tags: [engines, peers]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    # The import rules of docs/architecture.md. Tests may import anything.
    depguard:
      rules:
        covey:
          list-mode: lax
          files: ["**/covey.go", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/atomicfile
            - github.com/covey-ml/covey/internal/model
          deny: [{pkg: github.com/covey-ml/covey}]
        leaves:
          list-mode: lax
          files: ["**/internal/atomicfile/**", "**/internal/comm/*.go", "**/internal/crew/**", "**/internal/frame/**", "**/internal/kernel/**", "**/internal/cgroup/**", "**/internal/profile/**", "**/internal/table/**", "**/internal/token/**", "**/internal/topology/**", "**/internal/export/onnx/**", "!$test"]
          deny: [{pkg: github.com/covey-ml/covey}]
        memory:
          list-mode: lax
          files: ["**/internal/memory/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/cgroup
          deny: [{pkg: github.com/covey-ml/covey}]
        storage:
          list-mode: lax
          files: ["**/internal/storage/**", "**/internal/release/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/atomicfile
          deny: [{pkg: github.com/covey-ml/covey}]
        format:
          list-mode: lax
          files: ["**/internal/format/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/format
            - github.com/covey-ml/covey/internal/kernel
            - github.com/covey-ml/covey/internal/storage
            - github.com/covey-ml/covey/internal/table
          deny: [{pkg: github.com/covey-ml/covey}]
        numbers:
          list-mode: lax
          files: ["**/internal/loss/**", "**/internal/metric/**", "**/internal/spill/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/kernel
          deny: [{pkg: github.com/covey-ml/covey}]
        dict:
          list-mode: lax
          files: ["**/internal/dict/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/frame
            - github.com/covey-ml/covey/internal/kernel
            - github.com/covey-ml/covey/internal/table
          deny: [{pkg: github.com/covey-ml/covey}]
        store:
          list-mode: lax
          files: ["**/internal/store/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/comm
            - github.com/covey-ml/covey/internal/crew
            - github.com/covey-ml/covey/internal/dict
            - github.com/covey-ml/covey/internal/frame
            - github.com/covey-ml/covey/internal/kernel
            - github.com/covey-ml/covey/internal/spill
            - github.com/covey-ml/covey/internal/table
          deny: [{pkg: github.com/covey-ml/covey}]
        feature:
          list-mode: lax
          files: ["**/internal/feature/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/dict
            - github.com/covey-ml/covey/internal/table
            - github.com/covey-ml/covey/internal/token
          deny: [{pkg: github.com/covey-ml/covey}]
        matrix:
          list-mode: lax
          files: ["**/internal/matrix/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/kernel
            - github.com/covey-ml/covey/internal/spill
          deny: [{pkg: github.com/covey-ml/covey}]
        linear:
          list-mode: lax
          files: ["**/internal/linear/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/comm
            - github.com/covey-ml/covey/internal/crew
            - github.com/covey-ml/covey/internal/kernel
            - github.com/covey-ml/covey/internal/loss
            - github.com/covey-ml/covey/internal/matrix
            - github.com/covey-ml/covey/internal/table
          deny: [{pkg: github.com/covey-ml/covey}]
        design:
          list-mode: lax
          files: ["**/internal/design/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/comm
            - github.com/covey-ml/covey/internal/crew
            - github.com/covey-ml/covey/internal/dict
            - github.com/covey-ml/covey/internal/feature
            - github.com/covey-ml/covey/internal/kernel
            - github.com/covey-ml/covey/internal/loss
            - github.com/covey-ml/covey/internal/matrix
            - github.com/covey-ml/covey/internal/metric
            - github.com/covey-ml/covey/internal/spill
            - github.com/covey-ml/covey/internal/store
            - github.com/covey-ml/covey/internal/table
          deny: [{pkg: github.com/covey-ml/covey}]
        nn:
          list-mode: lax
          files: ["**/internal/nn/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/crew
            - github.com/covey-ml/covey/internal/kernel
            - github.com/covey-ml/covey/internal/loss
          deny: [{pkg: github.com/covey-ml/covey}]
        deck:
          list-mode: lax
          files: ["**/internal/deck/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/kernel
            - github.com/covey-ml/covey/internal/nn
            - github.com/covey-ml/covey/internal/spill
          deny: [{pkg: github.com/covey-ml/covey}]
        word2vec:
          list-mode: lax
          files: ["**/internal/word2vec/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/comm
            - github.com/covey-ml/covey/internal/crew
            - github.com/covey-ml/covey/internal/dict
            - github.com/covey-ml/covey/internal/frame
            - github.com/covey-ml/covey/internal/kernel
            - github.com/covey-ml/covey/internal/spill
            - github.com/covey-ml/covey/internal/table
            - github.com/covey-ml/covey/internal/token
          deny: [{pkg: github.com/covey-ml/covey}]
        vectors:
          list-mode: lax
          files: ["**/internal/vectors/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/crew
            - github.com/covey-ml/covey/internal/dict
            - github.com/covey-ml/covey/internal/frame
            - github.com/covey-ml/covey/internal/kernel
            - github.com/covey-ml/covey/internal/table
            - github.com/covey-ml/covey/internal/token
          deny: [{pkg: github.com/covey-ml/covey}]
        model:
          list-mode: lax
          files: ["**/internal/model/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/dict
            - github.com/covey-ml/covey/internal/feature
            - github.com/covey-ml/covey/internal/frame
            - github.com/covey-ml/covey/internal/kernel
            - github.com/covey-ml/covey/internal/loss
            - github.com/covey-ml/covey/internal/metric
            - github.com/covey-ml/covey/internal/nn
            - github.com/covey-ml/covey/internal/table
          deny: [{pkg: github.com/covey-ml/covey}]
        outline:
          list-mode: lax
          files: ["**/internal/outline/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/dict
            - github.com/covey-ml/covey/internal/feature
            - github.com/covey-ml/covey/internal/store
            - github.com/covey-ml/covey/internal/table
            - github.com/covey-ml/covey/internal/token
          deny: [{pkg: github.com/covey-ml/covey}]
        transport:
          list-mode: lax
          files: ["**/internal/comm/link/**", "**/internal/comm/cluster/**", "**/internal/comm/mesh/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/atomicfile
            - github.com/covey-ml/covey/internal/comm
            - github.com/covey-ml/covey/internal/kernel
            - github.com/covey-ml/covey/internal/topology
          deny: [{pkg: github.com/covey-ml/covey}]
        exchange:
          list-mode: lax
          files: ["**/internal/exchange/**", "**/internal/gossip/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/comm
            - github.com/covey-ml/covey/internal/kernel
          deny: [{pkg: github.com/covey-ml/covey}]
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/comm
          deny: [{pkg: github.com/covey-ml/covey}]
        export:
          list-mode: lax
          files: ["**/internal/export/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/dict
            - github.com/covey-ml/covey/internal/export
            - github.com/covey-ml/covey/internal/feature
            - github.com/covey-ml/covey/internal/loss
            - github.com/covey-ml/covey/internal/model
            - github.com/covey-ml/covey/internal/nn
            - github.com/covey-ml/covey/internal/table
            - github.com/covey-ml/covey/internal/vectors
          deny: [{pkg: github.com/covey-ml/covey}]
        serve:
          list-mode: lax
          files: ["**/internal/serve/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/feature
            - github.com/covey-ml/covey/internal/model
            - github.com/covey-ml/covey/internal/table
          deny: [{pkg: github.com/covey-ml/covey}]
        report:
          list-mode: lax
          files: ["**/internal/report/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/feature
            - github.com/covey-ml/covey/internal/job
            - github.com/covey-ml/covey/internal/loss
            - github.com/covey-ml/covey/internal/metric
            - github.com/covey-ml/covey/internal/model
            - github.com/covey-ml/covey/internal/nn
            - github.com/covey-ml/covey/internal/plan
          deny: [{pkg: github.com/covey-ml/covey}]
        plan:
          list-mode: lax
          files: ["**/internal/plan/**", "!$test"]
          allow:
            - github.com/covey-ml/covey/internal/format
            - github.com/covey-ml/covey/internal/plan
            - github.com/covey-ml/covey/internal/storage
            - github.com/covey-ml/covey/internal/table
            - github.com/covey-ml/covey/internal/topology
          deny: [{pkg: github.com/covey-ml/covey}]
        job:
          list-mode: lax
          files: ["**/internal/job/**", "**/train/**", "!$test"]
          deny:
            - pkg: github.com/covey-ml/covey/internal/cli
            - pkg: github.com/covey-ml/covey/internal/engine
            - pkg: github.com/covey-ml/covey/internal/export
            - pkg: github.com/covey-ml/covey/internal/plan
            - pkg: github.com/covey-ml/covey/internal/profile
            - pkg: github.com/covey-ml/covey/internal/report
            - pkg: github.com/covey-ml/covey/internal/serve
            - pkg: github.com/spf13
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
