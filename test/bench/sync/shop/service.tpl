{{- $service := .Values.services.SERVICE }}
{{- $scope := dict "root" . "name" "SERVICE" }}
{{- if $service.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "shop.name" $scope }}
  labels: {{- include "shop.labels" $scope | nindent 4 }}
automountServiceAccountToken: {{ $service.mountToken | default false }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "shop.name" $scope }}
  labels: {{- include "shop.labels" $scope | nindent 4 }}
spec:
  selector: {{- include "shop.selector" $scope | nindent 4 }}
  ports:
  - {name: http, port: 80, targetPort: http}
  {{- if .Values.metrics.enabled }}
  - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
  {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "shop.name" $scope }}
  labels: {{- include "shop.labels" $scope | nindent 4 }}
spec:
  replicas: {{ $service.replicas }}
  selector:
    matchLabels: {{- include "shop.selector" $scope | nindent 6 }}
  template:
    metadata:
      labels: {{- include "shop.labels" $scope | nindent 8 }}
      {{- if .Values.metrics.enabled }}
      annotations: {prometheus.io/port: {{ .Values.metrics.port | quote }}}
      {{- end }}
    spec:
      serviceAccountName: {{ include "shop.name" $scope }}
      securityContext: {{- toYaml .Values.podSecurity | nindent 8 }}
      {{- with $service.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
      - name: main
        image: {{ printf "%s/SERVICE:%s" .Values.registry $service.tag | quote }}
        ports:
        - {name: http, containerPort: {{ $service.port }}}
        {{- if .Values.metrics.enabled }}
        - {name: metrics, containerPort: {{ .Values.metrics.port }}}
        {{- end }}
        env:
        {{- range $name, $value := merge (dict) $service.env .Values.env }}
        - {name: {{ $name }}, value: {{ $value | quote }}}
        {{- end }}
        readinessProbe: {{- toYaml $service.readiness | nindent 10 }}
        livenessProbe: {{- toYaml $service.liveness | nindent 10 }}
        resources: {{- toYaml $service.resources | nindent 10 }}
        securityContext: {{- toYaml .Values.containerSecurity | nindent 10 }}
        volumeMounts:
        - {name: scratch, mountPath: /tmp}
      volumes:
      - {name: scratch, emptyDir: {}}
{{- end }}
