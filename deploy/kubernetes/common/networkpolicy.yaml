apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mcp-bridge
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mcp-bridge}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8080}]
      from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {mcp-bridge/client: "true"}
    # The admin port has no authentication.
    - ports: [{port: 9090}]
      from:
        - namespaceSelector:
            matchLabels: {mcp-bridge/monitor: "true"}
  egress:
    # A forwarded request holds its client's token, and a dead replica's address may go to any pod.
    - ports: [{port: 8080}]
      to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: mcp-bridge}
    # DNS and HTTPS, for the server and an OIDC issuer.
    - ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 443}]
