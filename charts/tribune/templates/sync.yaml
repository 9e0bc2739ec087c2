{{- $it := include "tribune.facts" . | fromYaml -}}
{{- $own := .Values.syncCatalog -}}

{{- if $it.sync -}}
{{- $watch := list "list" "watch" -}}
{{- $metrics := dict "port" ($own.metrics.port | default 20300 | int | toString) "path" ($own.metrics.path | default "/metrics") -}}
{{- $annotations := dict -}}
{{- if $own.metrics.enabled -}}
  {{- $annotations = dict "prometheus.io/scrape" "true" "prometheus.io/port" $metrics.port "prometheus.io/path" $metrics.path -}}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
{{ include "tribune.metadata" (list . "sync-catalog" "sync-catalog" $own.serviceAccount.annotations) }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- $rules := list
  (merge (dict "verbs" (list "create")) $leases)
  (merge (dict "verbs" (list "get" "update") "resourceNames" (list (print $it.name "-sync-catalog"))) $leases) }}
{{- if $own.toK8S }}
  {{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "services") "verbs" (concat $watch (list "create" "patch" "delete"))) }}
{{- end }}
{{- include "tribune.role" (list . "sync-catalog" "Role" $rules) }}
{{- if $own.toConsul }}
  {{- $rules = list
    (dict "apiGroups" (list "") "resources" (list "services" "nodes") "verbs" $watch)
    (dict "apiGroups" (list "discovery.k8s.io") "resources" (list "endpointslices") "verbs" $watch)
    (dict "apiGroups" (list "events.k8s.io") "resources" (list "events") "verbs" (list "create")) }}
  {{- if $own.ingress.enabled }}
    {{- $rules = append $rules (dict "apiGroups" (list "networking.k8s.io") "resources" (list "ingresses") "verbs" $watch) }}
  {{- end }}
  {{- include "tribune.role" (list . "sync-catalog" "ClusterRole" $rules) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "tribune.metadata" (list . "sync-catalog" "sync-catalog") }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels: {{- include "tribune.selector" (list . "sync-catalog") | nindent 6 }}
  template:
    {{- include "tribune.podMetadata" (list . "sync-catalog" dict $annotations $own) | nindent 4 }}
    spec:
      {{- include "tribune.podSpec" (list . $own) | nindent 6 }}
      serviceAccountName: {{ $it.name }}-sync-catalog
      containers:
        - name: sync-catalog
          {{- include "tribune.container" (list . nil $own) | nindent 10 }}
          readinessProbe: {httpGet: {path: /health/ready, port: 8080}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: 8080}, timeoutSeconds: 10, failureThreshold: 6}
          command:
            - tribune
            - k8s
            - sync-catalog
            {{- $flags := dict
              "lease-name" (print $it.name "-sync-catalog")
              "to-consul" $own.toConsul "to-k8s" $own.toK8S "k8s-default-sync" $own.default
              "k8s-source-namespace" $own.k8sSourceNamespace "k8s-write-namespace" .Release.Namespace
              "consul-service-prefix" $own.consulPrefix "k8s-service-prefix" $own.k8sPrefix
              "add-k8s-namespace-suffix" $own.addK8SNamespaceSuffix "consul-domain" .Values.global.domain
              "consul-k8s-tag" ($own.k8sTag | default "k8s") "node-port-sync-type" $own.nodePortSyncType
              "sync-clusterip-services" $own.syncClusterIPServices "sync-lb-services-endpoints" $own.syncLoadBalancerEndpoints
              "enable-ingress" $own.ingress.enabled "loadBalancer-ips" (and $own.ingress.enabled $own.ingress.loadBalancerIPs)
              "enable-metrics" $own.metrics.enabled "metrics-port" $metrics.port "metrics-path" $metrics.path }}
            {{- range $flag, $value := $flags }}{{ if not (kindIs "invalid" $value) }}
            - {{ printf "-%s=%v" $flag $value | quote }}
            {{- end }}{{ end }}
            {{- range $own.k8sAllowNamespaces }}
            - {{ print "-allow-k8s-namespace=" . | quote }}
            {{- end }}
            {{- range $own.k8sDenyNamespaces }}
            - {{ print "-deny-k8s-namespace=" . | quote }}
            {{- end }}
            - {{ print "-consul-node-name=" $own.consulNodeName | quote }}
      {{- include "tribune.connection" (list . $it.syncToken $own) | replace "\n" "\n      " }}
{{- end }}

{{- /* After the sync has gone, or it would put everything back. */ -}}
{{- $hooks := list -}}
{{- if not $it.sync }}{{ $hooks = append $hooks "post-upgrade" }}{{ end -}}
{{- if .Values.externalServers.enabled }}{{ $hooks = append $hooks "post-delete" }}{{ end -}}
{{- if and $own.cleanupNodeOnRemoval $hooks }}
---
apiVersion: batch/v1
kind: Job
{{ include "tribune.metadata" (list . "sync-catalog-cleanup" "sync-catalog-cleanup" (dict
  "helm.sh/hook" (join "," $hooks) "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded")) }}
spec:
  template:
    {{- include "tribune.podMetadata" (list . "sync-catalog-cleanup" dict dict $own) | nindent 4 }}
    spec:
      {{- include "tribune.podSpec" (list . $own) | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: OnFailure
      containers:
        - name: cleanup
          {{- include "tribune.container" (list . nil $own) | nindent 10 }}
          command:
            - tribune
            - k8s
            - sync-catalog
            - -purge-k8s-services-from-node
            - {{ print "-consul-node-name=" $own.consulNodeName | quote }}
      {{- include "tribune.connection" (list . $it.syncToken $own) | replace "\n" "\n      " }}
{{- end }}
