# The bridge has a container of its own, so the server's code cannot read its keys.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../common]
patches:
  - path: bridge.yaml
  - path: server.yaml
    target: {kind: Deployment}
