// Package deploy tests what is under deploy/ against a real Kubernetes API server
// and a real nginx, on loopback. It needs the build tag deploy: `make test-deploy`.
package deploy
