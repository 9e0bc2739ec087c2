{{/* Under `all`, each ingress and terminating gateway with its defaults filled in. */}}
{{- define "tribune.gateways" -}}
{{- $all := list -}}
{{- range $kind := list "ingress" "terminating" -}}
{{- with index $.Values (print $kind "Gateways") }}{{ if .enabled -}}
  {{- $section := . -}}
  {{- range .gateways -}}
    {{- $own := mergeOverwrite (dict "logLevel" $section.logLevel) (deepCopy $section.defaults) (deepCopy .) -}}
    {{- $notes := merge (include "tribune.map" (list $ .annotations) | fromJson) (include "tribune.map" (list $ $section.defaults.annotations) | fromJson) -}}
    {{- $account := printf "%s-%s" (include "consul.fullname" $) .name -}}
    {{- $all = append $all (mergeOverwrite (omit $own "annotations") (dict "kind" (print $kind "-gateway") "annotations" $notes "account" $account "role" (print $account "-acl-role"))) -}}
  {{- end -}}
{{- end }}{{ end -}}
{{- end -}}
{{- dict "all" $all | toJson -}}
{{- end -}}

{{/* The spec of a GatewayClassConfig, for a class that names none. */}}
{{- define "tribune.gatewayClass" -}}
{{- $own := .Values.connectInject.apiGateway.managedGatewayClass -}}
{{- $metrics := .Values.global.metrics -}}
serviceType: {{ $own.serviceType }}
nodeSelector: {{ include "tribune.map" (list . $own.nodeSelector) }}
{{- with $own.tolerations }}
tolerations: {{- include "tribune.yaml" (list $ .) | nindent 2 }}
{{- end }}
{{- with ($own.copyAnnotations.service).annotations }}
copyAnnotations:
  service: {{- include "tribune.yaml" (list $ .) | nindent 4 }}
{{- end }}
mapPrivilegedContainerPorts: {{ $own.mapPrivilegedContainerPorts }}
metrics:
  enabled: {{ ternary (and $metrics.enabled $metrics.enableGatewayMetrics) $own.metrics.enabled (not (kindIs "bool" $own.metrics.enabled)) }}
  port: {{ toJson $own.metrics.port }}
  path: {{ toJson $own.metrics.path }}
deployment:
  {{- toYaml $own.deployment | nindent 2 }}
  resources: {{- include "tribune.quantities" $own.resources | indent 4 }}
{{- end -}}
