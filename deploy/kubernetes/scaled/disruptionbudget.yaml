apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mcp-bridge
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: mcp-bridge}
