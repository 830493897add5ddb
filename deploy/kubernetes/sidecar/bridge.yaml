apiVersion: apps/v1
kind: Deployment
metadata:
  name: mcp-bridge
spec:
  # Without a cluster key, one pod cannot serve another's sessions.
  strategy: {type: Recreate}
  template:
    spec:
      containers:
        - name: bridge
          env:
            - {name: MCP_BRIDGE_SPAWNER, value: /run/mcp-bridge/spawner.sock}
          volumeMounts:
            - {name: socket, mountPath: /run/mcp-bridge}
      volumes:
        - {name: socket, emptyDir: {}}
