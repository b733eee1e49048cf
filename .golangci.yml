version: "2"
run:
  build-tags: [conformance]
linters:
  enable: [depguard, errorlint, exhaustive, forbidigo, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: '^zfs\.(GetDataset|Datasets|Filesystems|Snapshots|Volumes|CreateFilesystem|CreateVolume|ReceiveSnapshot|Dataset\.(Children|Clone|Snapshot|Snapshots|Mount|Unmount|Rename)|Zpool\.(Datasets|Snapshots))$'
          pkg: ^github.com/mistifyio/go-zfs/v3$
          msg: every go-zfs call that returns a Dataset panics on illumos
        - pattern: '^zfs\.DestroyRecursiveClones$'
          msg: destroy -R reaches datasets that are not ours
    depguard:
      rules:
        go-zfs-only-in-zfsx:
          files: ["!**/zfsx/**"]
          deny: [{pkg: github.com/mistifyio/go-zfs, desc: only zfsx runs ZFS commands}]
        no-simulator-in-the-product:
          files: ["!$test", "!**/sim/**", "!**/cmd/sledsim/**", "!**/test/testhost/**", "!**/test/bench/**"]
          deny: [{pkg: github.com/sledctl/sledctl/sim, desc: sledctl holds no simulator code}]
        simulator:
          list-mode: lax
          files: ["**/sim/**", "**/cmd/sledsim/**"]
          allow: [github.com/sledctl/sledctl/sim]
          deny: [{pkg: github.com/sledctl/sledctl, desc: the simulator is independent of the product}]
        adapters:
          list-mode: lax
          files: ["**/zfsx/**", "**/zonex/**", "**/smfx/**", "!$test"]
          allow: [github.com/sledctl/sledctl/internal/run, github.com/sledctl/sledctl/internal/names, github.com/sledctl/sledctl/internal/fileio, github.com/sledctl/sledctl/zonex/]
          deny: [{pkg: github.com/sledctl/sledctl, desc: an adapter imports only internal/run and internal/names and internal/fileio and the pure packages under zonex}]
        spec:
          list-mode: lax
          files: ["**/spec/*.go", "!$test"]
          allow: [github.com/sledctl/sledctl/internal/names, github.com/sledctl/sledctl/internal/fileio, github.com/sledctl/sledctl/zonex/]
          deny: [{pkg: github.com/sledctl/sledctl, desc: spec imports only internal/names and internal/fileio and the pure packages under zonex}]
        ledger:
          list-mode: lax
          files: ["**/ledger/*.go", "!$test"]
          allow:
            - github.com/sledctl/sledctl/spec
            - github.com/sledctl/sledctl/zonex/zonecfg
            - github.com/sledctl/sledctl/internal/fileio
            - github.com/sledctl/sledctl/internal/host
            - github.com/sledctl/sledctl/internal/watchdog
          deny: [{pkg: github.com/sledctl/sledctl, desc: ledger runs no command and judges no record}]
        ops:
          files: ["**/ops/**", "!$test"]
          deny: [{pkg: github.com/sledctl/sledctl/cmd, desc: ops knows nothing of the command line}]
        facts:
          list-mode: lax
          files: ["**/ops/facts/**", "!$test"]
          deny:
            - {pkg: os, desc: facts are values}
            - {pkg: github.com/sledctl/sledctl/ops/, desc: all else in ops rests on facts}
        observe:
          files: ["**/ops/observe/**", "!$test"]
          deny:
            - {pkg: github.com/sledctl/sledctl/ops/step, desc: observe changes nothing}
            - {pkg: github.com/sledctl/sledctl/ops/plan, desc: observe decides nothing}
        resource:
          files: ["**/ops/resource/**", "!$test"]
          deny:
            - {pkg: github.com/sledctl/sledctl/ops/plan, desc: a resource knows nothing of the others' order}
            - {pkg: github.com/sledctl/sledctl/ops/engine, desc: a resource runs no step}
        plan:
          files: ["**/ops/plan/*.go", "!$test"]
          deny:
            - {pkg: os, desc: the planner does no I/O}
            - {pkg: github.com/sledctl/sledctl/internal/run, desc: the planner does no I/O}
            - {pkg: github.com/sledctl/sledctl/internal/host, desc: the planner does no I/O}
            - {pkg: github.com/sledctl/sledctl/ops/observe, desc: the planner asks for facts and never reads them}
            - {pkg: github.com/sledctl/sledctl/ops/engine, desc: the planner runs no step}
        engine:
          files: ["**/ops/engine/**", "!$test"]
          deny:
            - {pkg: github.com/sledctl/sledctl/ops/resource, desc: the engine knows no kind of resource}
            - {pkg: github.com/sledctl/sledctl/zonex/brand, desc: the engine knows no brand}
        no-rigs-in-the-product:
          files: ["!$test", "!**/test/**"]
          deny:
            - {pkg: github.com/sledctl/sledctl/test, desc: only tests use the rigs}
            - {pkg: github.com/sledctl/sledctl/ops/plan/plantest, desc: only tests use made-up facts}
        cmd:
          files: ["**/cmd/*.go", "!$test"]
          deny:
            - {pkg: github.com/sledctl/sledctl/zfsx, desc: cmd reaches the host through ops}
            - {pkg: github.com/sledctl/sledctl/zonex, desc: cmd reaches the host through ops}
            - {pkg: github.com/sledctl/sledctl/smfx, desc: cmd reaches the host through ops}
  exclusions:
    presets: [std-error-handling]
    rules:
      # The tables of the planner and the resources read as sentences only without the package's name.
      - {path: 'ops/.*_test\.go', text: 'dot.imports'}
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
