groups:
  - name: karpenter
    rules:
      - alert: PoolNearlyFull
        expr: | # was karpenter_provisioner_usage_pct
          karpenter_nodepools_usage
            / karpenter_nodepools_limit > 0.9
        annotations: {summary: "{{ $labels.nodepool }} is nearly full"}
      - record: cluster:karpenter_nodes_created:rate5m
        expr: rate(karpenter_nodes_created_total[5m]) + rate(karpenter_nodes_created_total[5m])
