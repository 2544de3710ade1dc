name: lunch
seconds: 3600
tailSeconds: 600
bootSpreadSeconds: 60
initial:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 4
    selector: {matchLabels: {app: web}}
    template:
      metadata:
        labels: {app: web}
        annotations: {bench/start-seconds: "20"}
      spec:
        containers:
        - {name: web, image: nginx, resources: {requests: {cpu: 500m, memory: 1Gi}}}
events:
- {at: 600, op: scale, deployment: web, replicas: 40}
- {at: 1500, op: roll, deployment: web, revision: 2}
- {at: 2400, op: scale, deployment: web, replicas: 6}
