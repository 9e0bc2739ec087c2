{{- $it := include "tribune.facts" . | fromYaml -}}
{{- if $it.server -}}
{{- $own := .Values.server -}}
{{- $onHost := list -}}
{{- if $own.exposeGossipAndRPCPorts -}}
  {{- $onHost = list "server" "serflan-tcp" "serflan-udp" -}}
  {{- /* A client on the same node needs that port more. */ -}}
  {{- if not (and $it.client .Values.client.grpc) }}{{ $onHost = append $onHost "grpc" }}{{ end -}}
{{- end -}}
{{ include "tribune.agentObjects" (list . "server") }}
---
apiVersion: apps/v1
kind: StatefulSet
{{ include "tribune.metadata" (list . "server" "server") }}
spec:
  serviceName: {{ $it.name }}-server
  replicas: {{ $own.replicas }}
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: {{ $own.updatePartition }}}}
  {{- with $own.persistentVolumeClaimRetentionPolicy }}
  persistentVolumeClaimRetentionPolicy: {{ toJson . }}
  {{- end }}
  selector:
    matchLabels: {{- include "tribune.selector" (list . "server") | nindent 6 }}
  template: {{- include "tribune.agentPod" (list . "server" $onHost) | nindent 4 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ $own.storage }}}}
        {{- with $own.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
{{- if $own.disruptionBudget.enabled }}
{{- $given := $own.disruptionBudget.maxUnavailable }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "tribune.metadata" (list . "server" "server") }}
spec:
  maxUnavailable: {{ ternary (ternary 0 1 (lt (int $own.replicas) 3)) $given (kindIs "invalid" $given) }}
  selector:
    matchLabels: {{- include "tribune.selector" (list . "server") | nindent 6 }}
{{- end }}
{{- end }}
