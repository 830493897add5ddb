# An init container that keeps running is stopped only after the bridge has drained.
- op: add
  path: /spec/template/spec/initContainers/-
  value:
    name: server
    restartPolicy: Always
    image: mcp-server
    imagePullPolicy: IfNotPresent
    command: [/bridge/mcp-bridge, spawner, --socket, /run/mcp-bridge/spawner.sock, --]
    args: [mcp-server] # the server's command
    env:
      - {name: HOME, value: /tmp}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 1Gi}
    volumeMounts:
      - {name: binary, mountPath: /bridge, readOnly: true}
      - {name: socket, mountPath: /run/mcp-bridge}
      - {name: tmp, mountPath: /tmp}
