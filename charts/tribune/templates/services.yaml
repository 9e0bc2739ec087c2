{{- $it := include "tribune.facts" . | fromYaml -}}
{{- $api := dict -}}
{{- if $it.http }}{{ $_ := set $api "http" 8500 }}{{ end -}}
{{- if .Values.global.tls.enabled }}{{ $_ := set $api "https" 8501 }}{{ end -}}
{{- $serflan := int .Values.server.ports.serflan.port -}}

{{- if $it.server }}
---
apiVersion: v1
kind: Service
{{ include "tribune.metadata" (list . "server" "server" .Values.server.service.annotations) }}
spec:
  clusterIP: None
  # Servers must find each other before any is ready.
  publishNotReadyAddresses: true
  selector: {{- include "tribune.selector" (list . "server") | nindent 4 }}
  ports:
    {{- range $name, $port := merge (dict "grpc" 8502 "server" 8300 "serflan-tcp" $serflan "serflan-udp" $serflan) $api }}
    - {name: {{ $name }}, port: {{ $port }}, protocol: {{ ternary "UDP" "TCP" (hasSuffix "udp" $name) }}}
    {{- end }}

{{- if eq (toString .Values.server.exposeService.enabled) "true" }}
{{- $own := .Values.server.exposeService }}
---
apiVersion: v1
kind: Service
{{ include "tribune.metadata" (list . "expose-servers" "server" $own.annotations) }}
spec:
  type: {{ $own.type }}
  selector: {{- include "tribune.selector" (list . "server") | nindent 4 }}
  ports:
    {{- range $name, $port := merge (dict "grpc" 8502 "rpc" 8300 "serf" $serflan) $api }}
    - {name: {{ $name }}, port: {{ $port }}{{ with index $own.nodePort $name }}, nodePort: {{ . }}{{ end }}}
    {{- end }}
{{- end }}
{{- end }}

{{- if $it.dns }}
---
apiVersion: v1
kind: Service
{{ include "tribune.metadata" (list . "dns" "dns" .Values.dns.annotations) }}
spec:
  type: {{ .Values.dns.type }}
  {{- with .Values.dns.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {app: {{ include "consul.name" . }}, release: {{ quote .Release.Name }}, hasDNS: "true"}
  ports:
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: dns-tcp}
    - {name: dns-udp, port: 53, protocol: UDP, targetPort: dns-udp}
  {{- with .Values.dns.additionalSpec }}{{ include "tribune.yaml" (list $ .) | nindent 2 }}{{ end }}
{{- end }}

{{- if and $it.ui .Values.ui.service.enabled }}
{{- $own := .Values.ui.service }}
---
apiVersion: v1
kind: Service
{{ include "tribune.metadata" (list . "ui" "ui" $own.annotations) }}
spec:
  type: {{ $own.type | default "ClusterIP" }}
  selector: {{- include "tribune.selector" (list . "server") | nindent 4 }}
  ports:
    {{- range $name, $port := $api }}
    - {name: {{ $name }}, port: {{ index $own.port $name }}, targetPort: {{ $port }}{{ with index $own.nodePort $name }}, nodePort: {{ . }}{{ end }}}
    {{- end }}
  {{- with $own.additionalSpec }}{{ include "tribune.yaml" (list $ .) | nindent 2 }}{{ end }}

{{- with .Values.ui.ingress }}{{ if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "tribune.metadata" (list $ "ui" "ui" .annotations) }}
spec:
  {{- with .ingressClassName }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls: {{ toJson .tls }}
  rules:
    {{- range .hosts }}
    - host: {{ quote .host }}
      http:
        paths:
          {{- range .paths | default (list "/") }}
          - path: {{ quote . }}
            pathType: {{ $.Values.ui.ingress.pathType }}
            backend: {service: {name: {{ $it.name }}-ui, port: {name: {{ ternary "http" "https" $it.http }}}}}
          {{- end }}
    {{- end }}
{{- end }}{{ end }}
{{- end }}
