registry: example.com/shop
metrics: {enabled: true, port: 9102}
env: {LOG_LEVEL: info, QUEUE: "nats://queue:4222"}
podSecurity: {runAsNonRoot: true, runAsUser: 2000, fsGroup: 2000}
containerSecurity:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
services:
