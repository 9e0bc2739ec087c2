{{/* The chart's defaults for pods, each under the name of the annotation that overrides it. */}}
{{- define "tribune.podDefaults" -}}
{{- $own := .Values.connectInject -}}
{{- $proxy := $own.sidecarProxy -}}
{{- $native := $own.dataplaneAsSidecarInitContainer -}}
{{- $inherited := dict "consul-dns" (list .Values.dns.enableRedirection $own.transparentProxy.defaultEnabled)
  "enable-metrics" (list $own.metrics.defaultEnabled .Values.global.metrics.enabled) -}}
{{- $all := dict
  "connect-inject" $own.default
  "transparent-proxy" $own.transparentProxy.defaultEnabled
  "transparent-proxy-overwrite-probes" $own.transparentProxy.defaultOverwriteProbes
  "enable-metrics-merging" $own.metrics.defaultEnableMerging
  "merged-metrics-port" $own.metrics.defaultMergedMetricsPort
  "prometheus-scrape-port" $own.metrics.defaultPrometheusScrapePort
  "prometheus-scrape-path" $own.metrics.defaultPrometheusScrapePath
  "envoy-extra-args" $own.envoyExtraArgs
  "sidecar-proxy-type" $proxy.type
  "consul-envoy-proxy-concurrency" $proxy.concurrency
  "sidecar-proxy-startup-failure-seconds" $proxy.defaultStartupFailureSeconds
  "sidecar-proxy-liveness-failure-seconds" $proxy.defaultLivenessFailureSeconds
  "enable-sidecar-proxy-lifecycle" $proxy.lifecycle.defaultEnabled
  "sidecar-proxy-lifecycle-shutdown-grace-period-seconds" $proxy.lifecycle.defaultShutdownGracePeriodSeconds
  "sidecar-proxy-lifecycle-graceful-port" $proxy.lifecycle.defaultGracefulPort
  "sidecar-proxy-lifecycle-graceful-shutdown-path" $proxy.lifecycle.defaultGracefulShutdownPath
  "sidecar-proxy-lifecycle-graceful-startup-path" $proxy.lifecycle.defaultGracefulStartupPath
  "sidecar-initial-probe-check-delay-seconds" $native.initialProbeCheckDelaySeconds
  "sidecar-probe-period-seconds" $native.probeCheckPeriodSeconds
  "sidecar-probe-failure-threshold" $native.probeCheckFailureThreshold
  "sidecar-probe-check-timeout-seconds" $native.probeCheckTimeoutSeconds -}}
{{- range $key, $pair := $inherited }}{{ $_ := set $all $key (ternary (last $pair) (first $pair) (eq (toString (first $pair)) "-")) }}{{ end -}}
{{- range $bound, $amounts := $proxy.resources }}{{ range $what, $amount := $amounts -}}
  {{- $_ := set $all (printf "sidecar-proxy-%s-%s" $what (trimSuffix "s" $bound)) $amount -}}
{{- end }}{{ end -}}
{{- range $key, $value := $all }}{{ if not (kindIs "invalid" $value) }}
{{ $key }}: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
{{- end }}{{ end -}}
{{- end -}}

{{/* What `k8s inject-connect` takes as -settings. */}}
{{- define "tribune.injectorSettings" -}}
{{- $it := include "tribune.facts" . | fromYaml -}}
{{- $own := .Values.connectInject -}}
{{- $container := include "tribune.container" (list . nil $own) | fromYaml -}}
service: {{ $it.name }}-connect-injector
webhook: {{ $it.name }}-connect-injector
certificateSecret: {{ $it.name }}-connect-inject-webhook-cert
lease: consul-controller-lock
datacenter: {{ quote .Values.global.datacenter }}
domain: {{ quote .Values.global.domain }}
allowedNamespaces: {{ $own.k8sAllowNamespaces | default list | toJson }}
deniedNamespaces: {{ $own.k8sDenyNamespaces | default list | toJson }}
defaults: {{- include "tribune.podDefaults" . | indent 2 }}
nodeMeta: { {{- range $key, $value := $own.consulNode.meta }}{{ quote $key }}: {{ toString $value | quote }}, {{ end -}} }
image: {{ quote $container.image }}
imagePullPolicy: {{ toJson $container.imagePullPolicy }}
imagePullSecrets: {{ .Values.global.imagePullSecrets | default list | toJson }}
initResources: {{- include "tribune.quantities" $own.initContainer.resources | indent 2 }}
podFlags: {{- include "tribune.podFlags" (list . $own) | nindent 2 }}
authMethod: {{ toJson $it.authMethod }}
usesCni: {{ $own.cni.enabled }}
namespace: {{ quote .Release.Namespace }}
definesGatewayApi: {{ $own.apiGateway.manageExternalCRDs }}
gatewayClass: {{- include "tribune.gatewayClass" . | nindent 2 }}
terminatingRoles: { {{- if and $it.bootstrapToken (not $own.overrideAuthMethodName) }}
  {{- range (include "tribune.gateways" . | fromJson).all }}{{ if eq .kind "terminating-gateway" }}{{ quote .name }}: {{ .role }}, {{ end }}{{ end }}
  {{- end -}} }
{{- end -}}

{{/* Takes resources, and gives each amount that is set as text. */}}
{{- define "tribune.quantities" -}}
{{- range $bound, $amounts := . | default (dict "limits" dict) }}
{{ $bound }}: { {{- range $what, $amount := $amounts }}{{ with $amount }}{{ $what }}: {{ quote . }}, {{ end }}{{ end -}} }
{{- end }}
{{- end -}}

{{/* Takes the root and a component's values, and gives the flags of a pod's proxy. */}}
{{- define "tribune.podFlags" -}}
{{- $external := (first .).Values.externalServers -}}
{{ include "tribune.controllerFlags" . }}
- -grpc-port={{ ternary $external.grpcPort 8502 $external.enabled }}
{{- end -}}

{{/* Takes the root and the path that the API server is to call. */}}
{{- define "tribune.webhook" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service: {name: {{ include "consul.fullname" $root }}-connect-injector, namespace: {{ $root.Release.Namespace }}, path: {{ last . }}}
{{- end -}}
