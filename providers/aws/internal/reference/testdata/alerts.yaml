# For `promtool test rules`: no alert fires for a healthy cluster, and each does for its fault.
rule_files: [../../../../../charts/dovetail/files/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: healthy
    interval: 1m
    input_series:
      - {series: karpenter_cluster_state_synced, values: 1x1500}
      - {series: dovetail_nodes_unopened, values: 2x1500}
      - {series: 'karpenter_nodepools_usage{nodepool="a", resource_type="gpu"}', values: 1x1500}
      - {series: 'karpenter_nodepools_limit{nodepool="a", resource_type="gpu"}', values: 0x1500}
      - {series: 'karpenter_cloudprovider_errors_total{method="Delete"}', values: 0+1x1500}
      - {series: 'dovetail_oldest_move_age_seconds{step="draining"}', values: 2000x1500}
      - {series: 'dovetail_fleet_bound_gap_ratio{nodepool="a"}', values: 3x1500}
      - {series: 'dovetail_fleet_hourly_cost_bound{nodepool="a"}', values: 0.05x1500}
      - {series: 'aws_sdk_go_request_total{service="SQS", code="200"}', values: 0+12x1500}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1450m, exp_samples: []}

  - name: every fault, with a change of leader during the pause
    interval: 1m
    input_series:
      - {series: karpenter_cluster_state_synced, values: 0x1500}
      - {series: karpenter_scheduler_unfinished_work_seconds, values: 0+60x1500}
      - {series: karpenter_scheduler_unschedulable_pods_count, values: 2x1500}
      - {series: 'karpenter_cloudprovider_errors_total{method="Create"}', values: 0+1x1500}
      - {series: 'operator_nodepool_status_condition_count{name="a", type="Ready", status="False"}', values: 1x1500}
      - {series: 'karpenter_nodepools_usage{nodepool="a", resource_type="cpu"}', values: 95x1500}
      - {series: 'karpenter_nodepools_limit{nodepool="a", resource_type="cpu"}', values: 100x1500}
      - {series: 'dovetail_nodepool_paused{nodepool="a", pod="first"}', values: 1x700 stale}
      - {series: 'dovetail_nodepool_paused{nodepool="a", pod="second"}', values: _x700 1x800}
      - {series: 'dovetail_nodepool_drift_stopped{nodepool="a"}', values: 1x1500}
      - {series: 'dovetail_nodepool_expiry_held{nodepool="a"}', values: 1x1500}
      - {series: dovetail_nodes_unopened, values: 2x100 stale}
      - {series: 'dovetail_oldest_move_age_seconds{step="waiting"}', values: 0+60x1500}
      - {series: 'karpenter_voluntary_disruption_queue_failures_total{reason="drifted"}', values: 0+1x1500}
      - {series: 'operator_nodeclaim_termination_current_time_seconds{name="a"}', values: 0+60x1500}
      - {series: 'dovetail_fleet_bound_gap_ratio{nodepool="a"}', values: 0.6x1500}
      - {series: 'dovetail_fleet_hourly_cost_bound{nodepool="a"}', values: 10x1500}
      - {series: 'aws_sdk_go_request_attempt_total{service="EC2", code="503"}', values: 0+30x1500}
      - {series: 'aws_sdk_go_request_total{service="SQS", code="400"}', values: 0+6x1500}
    promql_expr_test:
      - {expr: 'count(count by (alertname) (ALERTS{alertstate="firing"}))', eval_time: 1450m, exp_samples: [{labels: '{}', value: 16}]}

  - name: the last leader dies after opening the nodes that an earlier one left
    interval: 1m
    input_series:
      - {series: karpenter_cluster_state_synced, values: 1x20 stale}
      - {series: 'dovetail_nodes_unopened{pod="first"}', values: 2x10 stale}
      - {series: 'dovetail_nodes_unopened{pod="second"}', values: _x11 0x9 stale}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="DovetailLeftNodesClosed"})', eval_time: 60m, exp_samples: []}
