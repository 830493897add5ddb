# Replicas of the sidecar form that forward to a session's owner.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../sidecar, autoscaler.yaml, disruptionbudget.yaml]
patches:
  - path: replicas.yaml
