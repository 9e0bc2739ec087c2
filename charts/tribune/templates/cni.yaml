{{- $it := include "tribune.facts" . | fromYaml -}}
{{- if and $it.inject .Values.connectInject.cni.enabled -}}
{{- $own := merge (dict "image" .Values.connectInject.image "tolerations" (list (dict "operator" "Exists"))) .Values.connectInject.cni -}}
apiVersion: v1
kind: ServiceAccount
{{ include "tribune.metadata" (list . "cni" "cni") }}
{{- include "tribune.role" (list . "cni" "ClusterRole" (list
  (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "get"))
  (dict "apiGroups" (list "") "resources" (list "pods/status") "verbs" (list "patch")))) }}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "tribune.metadata" (list . "cni" "cni") }}
spec:
  selector:
    matchLabels: {{- include "tribune.selector" (list . "cni") | nindent 6 }}
  template:
    {{- include "tribune.podMetadata" (list . "cni" dict dict $own) | nindent 4 }}
    spec:
      {{- include "tribune.podSpec" (list . $own) | nindent 6 }}
      serviceAccountName: {{ $it.name }}-cni
      # So that it starts even while the plugin fails.
      hostNetwork: true
      containers:
        - name: install-cni
          {{- include "tribune.container" (list . nil $own) | nindent 10 }}
          command:
            - tribune
            - k8s
            - install-cni
            - -log-level={{ $own.logLevel | default .Values.global.logLevel }}
            - -log-json={{ .Values.global.logJSON }}
            - {{ print "-cni-bin-dir=" $own.cniBinDir | quote }}
            - {{ print "-cni-net-dir=" $own.cniNetDir | quote }}
          volumeMounts:
            - {name: programs, mountPath: {{ quote $own.cniBinDir }}}
            - {name: networks, mountPath: {{ quote $own.cniNetDir }}}
      volumes:
        - {name: programs, hostPath: {path: {{ quote $own.cniBinDir }}, type: Directory}}
        - {name: networks, hostPath: {path: {{ quote $own.cniNetDir }}, type: Directory}}
{{- end }}
