version: "2"

run:
  # `make lint` adds the tag rc where the RDMA headers are installed.
  build-tags: [lab]
  allow-parallel-runners: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: ^(internal/channel|internal/record|gateway/internal/peers)/}
      - {linters: [forbidigo], path: _test\.go$}
  settings:
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer|NewTicker|Tick)$', msg: the state machines are given the time}
    errorlint:
      # Wrapping decides which sentinel an error matches, so %v is often meant.
      errorf: false
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: var-declaration
        - name: file-length-limit
          arguments: [{max: 400}]
    depguard:
      rules:
        adapters:
          files: ["$all", "!$test", "!${config-path}/negotiate/**", "!${config-path}/compat/v*/**"]
          deny:
            - {pkg: github.com/seamgate/seamgate/compat/v, desc: only negotiate knows the wire versions}
        unsafe:
          files: ["$all", "!${config-path}/fabric/shm/**", "!${config-path}/fabric/rc/**", "!${config-path}/internal/nowait/**", "!${config-path}/gateway/internal/journal/kernel.go"]
          deny:
            - {pkg: unsafe$, desc: "unsafe stays in fabric/shm, fabric/rc, internal/nowait and one file of the journal"}
            - {pkg: C$, desc: cgo stays in fabric/shm and fabric/rc}
        gossip:
          files: ["$all", "!$test", "!${config-path}/membership/**"]
          deny:
            - {pkg: github.com/hashicorp/memberlist, desc: only membership knows memberlist}
        library:
          files: ["${config-path}/client/**", "!${config-path}/client/clienttest/**", "${config-path}/internal/endpoint/**", "${config-path}/internal/link/**", "!$test"]
          deny:
            - {pkg: github.com/seamgate/seamgate/gateway, desc: a service does not link the daemon}
            - {pkg: github.com/seamgate/seamgate/membership, desc: a service does not gossip}
            - {pkg: github.com/seamgate/seamgate/fabric/rc, desc: a service builds without cgo}
        shared:
          files: ["${config-path}/internal/**", "!${config-path}/internal/testbed/**", "!${config-path}/internal/load/**", "!$test"]
          deny:
            - {pkg: github.com/seamgate/seamgate/client, desc: imports point down}
            - {pkg: github.com/seamgate/seamgate/gateway, desc: imports point down}
        workers:
          files: ["${config-path}/gateway/internal/**", "!$test"]
          deny:
            - {pkg: github.com/seamgate/seamgate/gateway$, desc: imports point down}
            - {pkg: github.com/seamgate/seamgate/client, desc: the daemon does not link the library}
        tables:
          list-mode: lax
          files: ["${config-path}/gateway/internal/router/**", "${config-path}/gateway/internal/registry/**", "${config-path}/gateway/internal/forward/**", "!$test"]
          allow:
            - github.com/seamgate/seamgate/gateway/internal/descriptors
            - github.com/seamgate/seamgate/gateway/internal/health
            - github.com/seamgate/seamgate/gateway/internal/journal
            - github.com/seamgate/seamgate/gateway/internal/keeper
            - github.com/seamgate/seamgate/gateway/internal/relay
            - github.com/seamgate/seamgate/internal/
            - github.com/seamgate/seamgate/negotiate
            - github.com/seamgate/seamgate/compat$
          deny:
            - {pkg: github.com/seamgate/seamgate/, desc: "a table knows no transport, gossip or worker"}
        relay:
          list-mode: lax
          files: ["${config-path}/gateway/internal/relay/**", "!$test"]
          allow:
            - github.com/seamgate/seamgate/compat$
            - github.com/seamgate/seamgate/internal/channel
            - github.com/seamgate/seamgate/internal/ident
            - github.com/seamgate/seamgate/internal/link
            - github.com/seamgate/seamgate/internal/list
          deny:
            - {pkg: github.com/seamgate/seamgate/, desc: the relay knows frames and links only}
        peers:
          list-mode: lax
          files: ["${config-path}/gateway/internal/peers/**", "!$test"]
          allow:
            - github.com/seamgate/seamgate/compat$
            - github.com/seamgate/seamgate/fabric$
            - github.com/seamgate/seamgate/internal/ident
            - github.com/seamgate/seamgate/internal/rundir
            - github.com/seamgate/seamgate/membership
            - github.com/seamgate/seamgate/negotiate
          deny:
            - {pkg: github.com/seamgate/seamgate/, desc: "peers knows no transport, link or relay"}
        daemon:
          files: ["${config-path}/gateway/**", "!$test"]
          deny:
            - {pkg: github.com/spf13, desc: flags belong to cmd and cmd/seamgate/internal/settings}
        pure:
          list-mode: lax
          allow: [net/netip] # addresses as values, with no I/O
          files: ["${config-path}/internal/channel/**", "${config-path}/internal/record/**", "${config-path}/gateway/internal/peers/**", "${config-path}/gateway/internal/catalogue/table/**", "!$test"]
          deny:
            - {pkg: go.uber.org/zap, desc: the state machines do not log}
            - {pkg: context, desc: the state machines do not wait}
            - {pkg: net, desc: the state machines do no I/O}
            - {pkg: os, desc: the state machines do no I/O}
            - {pkg: sync, desc: the state machines have one owner}
        channel:
          list-mode: lax
          files: ["${config-path}/internal/channel/**", "!$test"]
          allow:
            - github.com/seamgate/seamgate/compat
            - github.com/seamgate/seamgate/internal/buffer
            - github.com/seamgate/seamgate/internal/ident
            - github.com/seamgate/seamgate/internal/list
            - github.com/seamgate/seamgate/internal/tagged
          deny:
            - {pkg: github.com/seamgate/seamgate/, desc: a channel knows frames and nothing of links}
        record:
          list-mode: lax
          files: ["${config-path}/internal/record/**", "!$test"]
          allow:
            - github.com/seamgate/seamgate/compat
            - github.com/seamgate/seamgate/internal/buffer
            - github.com/seamgate/seamgate/internal/ident
            - github.com/seamgate/seamgate/internal/list
            - github.com/seamgate/seamgate/internal/tagged
            - github.com/seamgate/seamgate/internal/channel
            - github.com/seamgate/seamgate/internal/endpoint
          deny:
            - {pkg: github.com/seamgate/seamgate/, desc: records know channels and nothing of links}
        negotiate:
          list-mode: lax
          files: ["${config-path}/negotiate/**", "!$test"]
          allow:
            - github.com/seamgate/seamgate/compat
            - github.com/seamgate/seamgate/fabric$
            - github.com/seamgate/seamgate/internal/keyring
            - github.com/seamgate/seamgate/internal/release
            - github.com/seamgate/seamgate/internal/ident
            - github.com/seamgate/seamgate/internal/tagged
          deny:
            - {pkg: github.com/seamgate/seamgate/, desc: imports point down}
        compat:
          list-mode: lax
          files: ["${config-path}/compat/**", "!$test"]
          allow:
            - github.com/seamgate/seamgate/compat
            - github.com/seamgate/seamgate/internal/crc32c
            - github.com/seamgate/seamgate/internal/ident
            - github.com/seamgate/seamgate/internal/tagged
          deny:
            - {pkg: github.com/seamgate/seamgate/, desc: compat is the lowest layer}
        fabric:
          list-mode: lax
          files: ["${config-path}/fabric/**", "!$test"]
          allow:
            - github.com/seamgate/seamgate/fabric
            - github.com/seamgate/seamgate/internal/nowait
            - github.com/seamgate/seamgate/internal/testwait
            - github.com/seamgate/seamgate/internal/keyring
            - github.com/seamgate/seamgate/internal/ident
            - github.com/seamgate/seamgate/internal/tagged
          deny:
            - {pkg: github.com/seamgate/seamgate/, desc: fabric knows nothing of the layers above it or of membership}
        membership:
          list-mode: lax
          files: ["${config-path}/membership/**", "!$test"]
          allow:
            - github.com/seamgate/seamgate/internal/hostport
            - github.com/seamgate/seamgate/internal/loglimit
            - github.com/seamgate/seamgate/internal/sleep
            - github.com/seamgate/seamgate/internal/keyring
            - github.com/seamgate/seamgate/internal/ident
            - github.com/seamgate/seamgate/internal/tagged
          deny:
            - {pkg: github.com/seamgate/seamgate/, desc: membership knows nothing of the layers above it or of fabric}
        leaves:
          files: ["${config-path}/internal/ident/**", "${config-path}/internal/crc32c/**", "${config-path}/internal/hostport/**", "${config-path}/internal/loglimit/**", "${config-path}/internal/logqueue/**", "${config-path}/internal/bounded/**", "${config-path}/internal/sleep/**", "${config-path}/internal/release/**", "${config-path}/internal/rundir/**", "${config-path}/internal/supervisor/**", "!$test"]
          deny:
            - {pkg: github.com/seamgate/seamgate/, desc: every layer imports this package}
        load:
          files: ["${config-path}/internal/load/**", "!$test"]
          allow:
            - $gostd
            - github.com/seamgate/seamgate/client$
            - github.com/seamgate/seamgate/internal/load$
