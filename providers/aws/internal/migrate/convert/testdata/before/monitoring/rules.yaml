groups:
  - name: karpenter
    rules:
      - alert: PoolNearlyFull
        expr: | # was karpenter_provisioner_usage_pct
          karpenter_provisioner_usage
            / karpenter_provisioner_limit > 0.9
        annotations: {summary: "{{ $labels.nodepool }} is nearly full"}
      - record: cluster:karpenter_nodes_created:rate5m
        expr: rate(karpenter_nodes_created[5m]) + rate(karpenter_nodes_created_total[5m])
