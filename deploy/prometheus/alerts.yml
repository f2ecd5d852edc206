# The rules expect the gateways in a scrape job named seamgate, at least once a minute.
groups:
  - name: seamgate
    rules:
      - alert: SeamgateDown
        expr: up{job="seamgate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The gateway on {{ $labels.instance }} does not answer."
          description: "Run `seamgate doctor` there, and read its log."

      - alert: SeamgateRestarting
        # A gateway that is restarted at once answers nearly every scrape.
        expr: changes(process_start_time_seconds{job="seamgate"}[15m]) > 5
        labels: {severity: critical}
        annotations:
          summary: "The gateway on {{ $labels.instance }} keeps restarting."
          description: "Its log says why each process ended."

      - alert: SeamgateNotReady
        expr: seamgate_ready == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The gateway on {{ $labels.instance }} is not ready."
          description: "It is draining, or has lost a socket or an address. `seamgate status` says which; `seamgate drain --cancel` ends a drain."

      - alert: SeamgateMemberDead
        expr: sum without (state, problem) (seamgate_members{state="dead"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} counts {{ $value }} nodes as dead."
          description: "`seamgate status` names them. Start them, or use `seamgate forget`."

      - alert: SeamgateMemberUnusable
        expr: sum without (state, problem) (seamgate_members{state="alive", problem="true"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can make no link to {{ $value }} live nodes."
          description: "Stop any roll. `seamgate status` gives the cause and the remedy."

      - alert: SeamgateAlone
        expr: seamgate_seeds_failing > 0 and sum without (state, problem) (seamgate_members{state="alive"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has reached none of its seeds."
          description: "Run `seamgate doctor` there."

      - alert: SeamgateHandshakesRefused
        expr: rate(seamgate_handshake_refusals_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps meeting refusals: {{ $labels.cause }}."
          description: "Its log and `seamgate status` name the other end."

      - alert: SeamgateLinkFlapping
        expr: increase(seamgate_peer_reconnects_total[10m]) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The link from {{ $labels.instance }} to {{ $labels.peer }} keeps failing."
          description: "Look for `link is down` in the log of both."

      - alert: SeamgateChannelsStuck
        # A channel gives up after 60 s by default, so two scrapes would never both find it waiting.
        expr: increase(seamgate_channels_stuck_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Channels on {{ $labels.instance }} could not resume for half of their resume window."
          description: "`seamgate status --channels` says what each waits on. If none is left, look for a node or service that was away."

      - alert: SeamgateShedding
        expr: rate(seamgate_sheds_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Senders on {{ $labels.instance }} outrun a link."
          description: "`seamgate status` shows whose queue is full."

      - alert: SeamgateMemoryPoolFull
        expr: seamgate_memory_pool_used_bytes{pool!="queues"} / seamgate_memory_pool_limit_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.pool }} of {{ $labels.instance }} have nearly used up their memory."
          description: "Raise --memory, and apply it with a takeover."

      - alert: SeamgateForwardFailing
        expr: rate(seamgate_forward_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Connections from {{ $labels.instance }} to {{ $labels.target }} fail."
          description: "`seamgate status` shows the last error."

      - alert: SeamgateBackendFailing
        expr: rate(seamgate_expose_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Connections to {{ $labels.service }} on {{ $labels.instance }} fail."
          description: "Check that server. `seamgate status` shows the last error."

      - alert: SeamgateKeeperLost
        # A node that does without a keeper is left alone. To demand one, keep only the first comparison.
        expr: seamgate_keeper_attached == 0 and (seamgate_keeper_problem == 1 or max_over_time(seamgate_keeper_attached[1d]) == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A restart or a crash of the gateway on {{ $labels.instance }} would reset its forwarded connections."
          description: "Its keeper has gone, or cannot hold them all. Run `seamgate doctor` there."

      - alert: SeamgateRCLost
        expr: seamgate_rc_budget_bytes == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost its RDMA device."
          description: "Run `seamgate doctor` there."

      - alert: SeamgateRCErrors
        expr: increase(seamgate_rc_errors_total{kind!="retry_exceeded"}[15m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "RC on {{ $labels.instance }} reports {{ $labels.kind }} errors, which credit should rule out."
          description: "Keep the log and report it. --transports shm,tcp avoids RC."
