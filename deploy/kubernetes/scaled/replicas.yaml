apiVersion: apps/v1
kind: Deployment
metadata:
  name: mcp-bridge
spec:
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: mcp-bridge}
      containers:
        - name: bridge
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - {name: MCP_BRIDGE_ADVERTISE, value: "http://$(POD_IP):8080"}
            - {name: MCP_BRIDGE_CLUSTER_KEY_FILE, value: /etc/mcp-bridge/cluster-keys}
