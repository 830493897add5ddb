# What both forms share. It names no server, so apply one of its neighbours.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, networkpolicy.yaml]
