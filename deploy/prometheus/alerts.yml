# The rules expect the gateways in a scrape job named seamgate.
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

      - alert: SeamgateNotReady
        expr: seamgate_ready == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The gateway on {{ $labels.instance }} is still draining."
          description: "Stop it, or run `seamgate drain --cancel`."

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
        expr: seamgate_channels_resuming > 0
        # A channel stops waiting at the end of --resume-window, 60 s by default.
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} channels on {{ $labels.instance }} wait to resume."
          description: "`seamgate status --channels` says what each waits on."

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
