{{- $it := include "tribune.facts" . | fromYaml -}}
{{- $g := .Values.global -}}
{{- $injector := .Values.connectInject -}}
{{- $hasCa := and $it.caCert (not (and .Values.externalServers.enabled .Values.externalServers.useSystemRoots)) -}}
{{- range $own := (include "tribune.gateways" . | fromJson).all }}
{{- $selector := merge (dict (print .kind "-name") .account) (include "tribune.selector" (list $ .kind) | fromYaml) }}
{{- $labels := dict (print .kind "-name") .account "consul.hashicorp.com/connect-inject-managed-by" "consul-k8s-endpoints-controller" }}
{{- $annotations := dict "consul.hashicorp.com/gateway-kind" .kind "consul.hashicorp.com/gateway-consul-service-name" .name }}
{{- $grace := .terminationGracePeriodSeconds | default 10 | int }}
{{- $brief := dict "datacenter" $g.datacenter "domain" $g.domain "drain_timeout" (dict "secs" $grace "nanos" 0)
  "envoy_arguments" (list "--concurrency" (toString $injector.sidecarProxy.concurrency)) }}
{{- if and $g.metrics.enabled $g.metrics.enableGatewayMetrics }}
{{- $_ := merge $annotations (dict "consul.hashicorp.com/enable-metrics" "true" "prometheus.io/scrape" "true" "prometheus.io/port" "20200" "prometheus.io/path" "/metrics") }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "tribune.metadata" (list $ .name .kind .serviceAccount.annotations) }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "tribune.metadata" (list $ .name .kind) }}
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    {{- include "tribune.podMetadata" (list $ .kind $labels $annotations .) | nindent 4 }}
    spec:
      {{- /* So that it listens on ports 80 and 443 with no privilege. */}}
      {{- $security := dict "runAsNonRoot" true "runAsUser" 100 "runAsGroup" 1000 "fsGroup" 1000 "sysctls" (list (dict "name" "net.ipv4.ip_unprivileged_port_start" "value" "0")) }}
      {{- include "tribune.podSpec" (list $ (merge (dict "securityContext" $security) .)) | nindent 6 }}
      serviceAccountName: {{ .account }}
      terminationGracePeriodSeconds: {{ $grace }}
      containers:
        - name: {{ .kind }}
          {{- include "tribune.container" (list $ nil .) | nindent 10 }}
          command:
            - tribune
            - k8s
            - dataplane
            {{- include "tribune.podFlags" (list $ .) | nindent 12 }}
          env:
            {{- range $name, $path := dict "POD_NAME" "metadata.name" "POD_NAMESPACE" "metadata.namespace" "POD_UID" "metadata.uid" "POD_IP" "status.podIP" "NODE_NAME" "spec.nodeName" "HOST_IP" "status.hostIP" }}
            - {name: {{ $name }}, valueFrom: {fieldRef: {fieldPath: {{ $path }}}}}
            {{- end }}
            - {name: TRIBUNE_BRIEF, value: {{ toJson $brief | squote }}}
            {{- if $hasCa }}
            - {name: CONSUL_CACERT_PEM, valueFrom: {secretKeyRef: {{ toJson $it.caCert }}}}
            {{- end }}
            {{- with $it.authMethod }}
            - {name: CONSUL_LOGIN_AUTH_METHOD, value: {{ quote . }}}
            - {name: CONSUL_LOGIN_BEARER_TOKEN_FILE, value: /var/run/secrets/kubernetes.io/serviceaccount/token}
            {{- end }}
          readinessProbe: {httpGet: {path: /ready, port: 21000}, periodSeconds: 2, timeoutSeconds: 5}
          lifecycle: {preStop: {httpGet: {path: /departed, port: 21000}}}
          volumeMounts:
            - {name: shared, mountPath: /consul/connect-inject}
            {{- range .extraVolumes }}
            - {name: userconfig-{{ .name }}, mountPath: /consul/userconfig/{{ .name }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: shared, emptyDir: {medium: Memory}}
        {{- range .extraVolumes }}
        - name: userconfig-{{ .name }}
          {{ .type }}: {{ merge (dict (ternary "secretName" "name" (eq .type "secret")) .name) (pick . "items") | toJson }}
        {{- end }}
{{- with .service }}
---
apiVersion: v1
kind: Service
{{ include "tribune.metadata" (list $ $own.name $own.kind .annotations) }}
spec:
  type: {{ .type }}
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    {{- $type := .type }}
    {{- range $at, $port := .ports }}
    - {name: gateway-{{ $at }}, port: {{ int .port }}{{ if and .nodePort (ne $type "ClusterIP") }}, nodePort: {{ int .nodePort }}{{ end }}}
    {{- end }}
  {{- with .additionalSpec }}{{ include "tribune.yaml" (list $ .) | nindent 2 }}{{ end }}
{{- end }}
{{- end }}
