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
          allow: [github.com/sledctl/sledctl/internal/run, github.com/sledctl/sledctl/internal/names, github.com/sledctl/sledctl/zonex/]
          deny: [{pkg: github.com/sledctl/sledctl, desc: an adapter imports only internal/run and internal/names and the pure packages under zonex}]
        spec:
          list-mode: lax
          files: ["**/spec/*.go", "!$test"]
          allow: [github.com/sledctl/sledctl/internal/names, github.com/sledctl/sledctl/zonex/]
          deny: [{pkg: github.com/sledctl/sledctl, desc: spec imports only internal/names and the pure packages under zonex}]
        ledger:
          list-mode: lax
          files: ["**/ledger/*.go", "!$test"]
          allow:
            - github.com/sledctl/sledctl/spec
            - github.com/sledctl/sledctl/zonex/zonecfg
            - github.com/sledctl/sledctl/internal/host
            - github.com/sledctl/sledctl/internal/watchdog
          deny: [{pkg: github.com/sledctl/sledctl, desc: ledger runs no command and judges no record}]
        ops:
          files: ["**/ops/**", "!$test"]
          deny: [{pkg: github.com/sledctl/sledctl/cmd, desc: ops knows nothing of the command line}]
        plan:
          files: ["**/ops/plan/**", "!$test"]
          deny:
            - {pkg: os, desc: the planner does no I/O}
            - {pkg: github.com/sledctl/sledctl/internal/run, desc: the planner does no I/O}
        cmd:
          files: ["**/cmd/*.go", "!$test"]
          deny:
            - {pkg: github.com/sledctl/sledctl/zfsx, desc: cmd reaches the host through ops}
            - {pkg: github.com/sledctl/sledctl/zonex, desc: cmd reaches the host through ops}
            - {pkg: github.com/sledctl/sledctl/smfx, desc: cmd reaches the host through ops}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
