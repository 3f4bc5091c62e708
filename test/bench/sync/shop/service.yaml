apiVersion: v1
kind: ServiceAccount
metadata:
  name: PREFIXSERVICE
  labels: {app.kubernetes.io/name: SERVICE, app.kubernetes.io/part-of: shop}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: PREFIXSERVICE
  labels: {app.kubernetes.io/name: SERVICE, app.kubernetes.io/part-of: shop}
spec:
  selector: {app.kubernetes.io/name: SERVICE}
  ports:
  - {name: http, port: 80, targetPort: http}
  - {name: metrics, port: 9102, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: PREFIXSERVICE
  labels: {app.kubernetes.io/name: SERVICE, app.kubernetes.io/part-of: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: SERVICE}
  template:
    metadata:
      labels: {app.kubernetes.io/name: SERVICE, app.kubernetes.io/part-of: shop}
      annotations: {prometheus.io/port: "9102"}
    spec:
      serviceAccountName: PREFIXSERVICE
      securityContext: {runAsNonRoot: true, runAsUser: 2000, fsGroup: 2000}
      containers:
      - name: main
        image: example.com/shop/SERVICE:1.4.2
        ports:
        - {name: http, containerPort: 8080}
        - {name: metrics, containerPort: 9102}
        env:
        - {name: LOG_LEVEL, value: info}
        - {name: QUEUE, value: "nats://queue:4222"}
        - {name: TRACING_NAME, value: SERVICE}
        readinessProbe:
          httpGet: {path: /ready, port: http}
          periodSeconds: 5
        livenessProbe:
          httpGet: {path: /live, port: http}
          periodSeconds: 20
        resources:
          requests: {cpu: 100m, memory: 96Mi}
          limits: {memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: scratch, mountPath: /tmp}
      volumes:
      - {name: scratch, emptyDir: {}}
