{{- if (include "tribune.facts" . | fromYaml).client -}}
{{- $own := .Values.client -}}
{{- $onHost := list "http" "https" "grpc" -}}
{{- if $own.exposeGossipPorts }}{{ $onHost = concat $onHost (list "serflan-tcp" "serflan-udp") }}{{ end -}}
{{ include "tribune.agentObjects" (list . "client") }}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "tribune.metadata" (list . "client" "client") }}
spec:
  {{- with $own.updateStrategy }}
  updateStrategy: {{- include "tribune.yaml" (list $ .) | nindent 4 }}
  {{- end }}
  selector:
    matchLabels: {{- include "tribune.selector" (list . "client") | nindent 6 }}
  template: {{- include "tribune.agentPod" (list . "client" $onHost) | nindent 4 }}
{{- end }}
