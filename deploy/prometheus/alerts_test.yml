# Run with `promtool test rules alerts_test.yml`. In each test, instance a has the
# fault. Instance ok has what an ordinary roll or a brief burst looks like, and
# must never fire. Every interval is Prometheus's default.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="seamgate",instance="a"}', values: 1+0x4 0+0x40}
      - {series: 'up{job="seamgate",instance="ok"}', values: 1+0x4 0 1+0x39}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",job="seamgate",severity="critical",alertname="SeamgateDown"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="seamgate",instance="a"}', values: 0+60x45}
      - {series: 'process_start_time_seconds{job="seamgate",instance="ok"}', values: 0+60x3 180+0x41}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",job="seamgate",severity="critical",alertname="SeamgateRestarting"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_ready{instance="a"}', values: 0+0x45}
      - {series: 'seamgate_ready{instance="ok"}', values: 0+0x10 1+0x34}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",severity="warning",alertname="SeamgateNotReady"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_members{instance="a",state="dead",problem="false"}', values: 1+0x45}
      - {series: 'seamgate_members{instance="ok",state="dead",problem="false"}', values: 1+0x2 0+0x42}
      - {series: 'seamgate_members{instance="a",state="left",problem="false"}', values: 1+0x45}
      - {series: 'seamgate_members{instance="ok",state="left",problem="false"}', values: 1+0x45}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",severity="warning",alertname="SeamgateMemberDead"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_members{instance="a",state="alive",problem="true"}', values: 1+0x45}
      - {series: 'seamgate_members{instance="ok",state="alive",problem="true"}', values: 0+0x45}
      - {series: 'seamgate_members{instance="a",state="alive",problem="false"}', values: 2+0x45}
      - {series: 'seamgate_members{instance="ok",state="alive",problem="false"}', values: 2+0x45}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",severity="critical",alertname="SeamgateMemberUnusable"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_seeds_failing{instance="a"}', values: 1+0x45}
      - {series: 'seamgate_seeds_failing{instance="ok"}', values: 1+0x45}
      - {series: 'seamgate_members{instance="a",state="alive",problem="false"}', values: 1+0x45}
      - {series: 'seamgate_members{instance="ok",state="alive",problem="false"}', values: 2+0x45}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",severity="critical",alertname="SeamgateAlone"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_handshake_refusals_total{instance="a",cause="key"}', values: 0+5x45}
      - {series: 'seamgate_handshake_refusals_total{instance="ok",cause="key"}', values: 0 9+0x44}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",cause="key",severity="warning",alertname="SeamgateHandshakesRefused"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_peer_reconnects_total{instance="a",peer="b"}', values: 0+2x45}
      - {series: 'seamgate_peer_reconnects_total{instance="ok",peer="b"}', values: 0+1x4 4+0x40}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",peer="b",severity="warning",alertname="SeamgateLinkFlapping"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_channels_resuming{instance="a"}', values: 0 1 0+0x43}
      - {series: 'seamgate_channels_resuming{instance="ok"}', values: 0 500 0+0x43}
      - {series: 'seamgate_channels_stuck_total{instance="a"}', values: 0 0 1+0x43}
      - {series: 'seamgate_channels_stuck_total{instance="ok"}', values: 3 3 0+0x43}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",severity="critical",alertname="SeamgateChannelsStuck"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_sheds_total{instance="a"}', values: 0+3x45}
      - {series: 'seamgate_sheds_total{instance="ok"}', values: 0 40+0x44}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",severity="warning",alertname="SeamgateShedding"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_memory_pool_used_bytes{instance="a",pool="links"}', values: 85+0x45}
      - {series: 'seamgate_memory_pool_used_bytes{instance="ok",pool="links"}', values: 50+0x45}
      - {series: 'seamgate_memory_pool_limit_bytes{instance="a",pool="links"}', values: 100+0x45}
      - {series: 'seamgate_memory_pool_limit_bytes{instance="ok",pool="links"}', values: 100+0x45}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",pool="links",severity="warning",alertname="SeamgateMemoryPoolFull"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_forward_failures_total{instance="a",target="redis@b"}', values: 0+1x45}
      - {series: 'seamgate_forward_failures_total{instance="ok",target="redis@b"}', values: 0 5+0x44}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",target="redis@b",severity="warning",alertname="SeamgateForwardFailing"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_expose_failures_total{instance="a",service="redis"}', values: 0+1x45}
      - {series: 'seamgate_expose_failures_total{instance="ok",service="redis"}', values: 0 5+0x44}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",service="redis",severity="warning",alertname="SeamgateBackendFailing"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_rc_budget_bytes{instance="a"}', values: 64 0+0x44}
      - {series: 'seamgate_rc_budget_bytes{instance="ok"}', values: 64 0 64+0x43}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",severity="warning",alertname="SeamgateRCLost"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_rc_errors_total{instance="a",kind="rnr"}', values: 0+0x35 1+0x9}
      - {series: 'seamgate_rc_errors_total{instance="ok",kind="rnr"}', values: 0+0x45}
      - {series: 'seamgate_rc_errors_total{instance="a",kind="retry_exceeded"}', values: 0+1x45}
      - {series: 'seamgate_rc_errors_total{instance="ok",kind="retry_exceeded"}', values: 0+1x45}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="a",kind="rnr",severity="warning",alertname="SeamgateRCErrors"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'seamgate_keeper_attached{instance="gone"}', values: 1 0+0x44}
      - {series: 'seamgate_keeper_problem{instance="gone"}', values: 0+0x45}
      - {series: 'seamgate_keeper_attached{instance="refused"}', values: 0+0x45}
      - {series: 'seamgate_keeper_problem{instance="refused"}', values: 1+0x45}
      - {series: 'seamgate_keeper_attached{instance="restarted"}', values: 1 0 1+0x43}
      - {series: 'seamgate_keeper_problem{instance="restarted"}', values: 0+0x45}
      - {series: 'seamgate_keeper_attached{instance="without"}', values: 0+0x45}
      - {series: 'seamgate_keeper_problem{instance="without"}', values: 0+0x45}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[45m])
        eval_time: 44m
        exp_samples:
          - {labels: '{alertstate="firing",instance="gone",severity="warning",alertname="SeamgateKeeperLost"}', value: 1}
          - {labels: '{alertstate="firing",instance="refused",severity="warning",alertname="SeamgateKeeperLost"}', value: 1}
