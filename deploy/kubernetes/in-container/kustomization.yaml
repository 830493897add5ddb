# The bridge runs in the server's own, unmodified image.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../common]
patches:
  - path: server.yaml
