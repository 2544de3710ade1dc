# Dovetail from your copy of its repository.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: dovetail, namespace: argocd}
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: kube-system}
  source:
    repoURL: https://git.example.com/platform/dovetail.git
    targetRevision: COMMIT
    path: charts/dovetail
    helm:
      releaseName: dovetail
      valuesObject:
        controller:
          image: {repository: REGISTRY/dovetail, tag: 0.2.0}
        settings: {clusterName: my-cluster, interruptionQueue: my-cluster}
  syncPolicy:
    automated: {prune: true}
    syncOptions: [ServerSideApply=true]
