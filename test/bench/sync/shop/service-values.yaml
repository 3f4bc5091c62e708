  SERVICE:
    enabled: true
    replicas: 2
    tag: 1.4.2
    port: 8080
    env: {TRACING_NAME: SERVICE}
    nodeSelector: {}
    readiness:
      httpGet: {path: /ready, port: http}
      periodSeconds: 5
    liveness:
      httpGet: {path: /live, port: http}
      periodSeconds: 20
    resources:
      requests: {cpu: 100m, memory: 96Mi}
      limits: {memory: 256Mi}
