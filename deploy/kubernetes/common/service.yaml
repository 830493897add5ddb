apiVersion: v1
kind: Service
metadata:
  name: mcp-bridge
spec:
  selector: {app.kubernetes.io/name: mcp-bridge}
  ports:
    - {name: http, port: 80, targetPort: mcp}
