{{/* What servers and clients share. Each of these takes the root, and "server" or "client". */}}

{{/* Names in capitals are replaced as the pod starts. */}}
{{- define "tribune.agentConfig" -}}
{{- $root := first . -}}
{{- $v := $root.Values -}}
{{- $g := $v.global -}}
{{- $own := index $v (last .) -}}
{{- $isServer := eq (last .) "server" -}}
{{- $it := include "tribune.facts" $root | fromYaml -}}
{{- $servers := list (printf "%s:%d" $it.serversHost (int $v.server.ports.serflan.port)) -}}
{{- $grpc := ternary 8502 -1 (or $isServer $v.client.grpc) -}}
datacenter: {{ quote $g.datacenter }}
domain: {{ quote $g.domain }}
data_dir: /consul/data
log_level: {{ $own.logLevel | default $g.logLevel | quote }}
log_json: {{ $g.logJSON }}
recursors: {{ toJson $g.recursors }}
auto_reload_config: true
bind_addr: ${POD_IP}
client_addr: 127.0.0.1 ${POD_IP}
retry_interval: 5s
ports:
  http: {{ ternary 8500 -1 $it.http }}
  https: {{ ternary 8501 -1 $g.tls.enabled }}
  grpc: {{ ternary -1 $grpc $g.tls.enabled }}
  grpc_tls: {{ ternary $grpc -1 $g.tls.enabled }}
  serf_lan: {{ ternary (int $v.server.ports.serflan.port) 8301 $isServer }}
{{- if $isServer }}
server: true
bootstrap_expect: {{ $own.bootstrapExpect | default $own.replicas }}
# A server that is being replaced keeps its vote.
autopilot: {min_quorum: {{ $own.replicas }}}
connect: {enabled: {{ $own.connect }}}
ui_config: {enabled: {{ $it.ui }}}
advertise_addr: {{ ternary "${HOST_IP}" "${POD_IP}" $own.exposeGossipAndRPCPorts }}
retry_join: {{ toJson $servers }}
{{- else }}
node_name: ${TRIBUNE_NODE}
node_meta: { {{- range $key, $value := $own.nodeMeta }}{{ quote $key }}: {{ toString $value | quote }}, {{ end -}} }
advertise_addr: {{ ternary "${HOST_IP}" "${POD_IP}" $own.exposeGossipPorts }}
retry_join: {{ $own.join | default $servers | toJson }}
{{- end }}
{{- if $it.gossipKey }}
encrypt: ${TRIBUNE_GOSSIP_KEY}
{{- end }}
{{- if $g.tls.enabled }}
{{- $isAutomatic := and $g.tls.enableAutoEncrypt (not $isServer) }}
tls:
  defaults:
    ca_file: /consul/tls/ca.crt
    {{- if not $isAutomatic }}
    cert_file: /consul/tls/tls.crt
    key_file: /consul/tls/tls.key
    {{- end }}
  internal_rpc:
    verify_server_hostname: {{ $g.tls.verify }}
    verify_incoming: {{ and $g.tls.verify $isServer }}
  grpc: {use_auto_cert: {{ and $isAutomatic $v.client.grpc }}}
{{- if $isAutomatic }}
auto_encrypt: {tls: true, ip_san: ["${HOST_IP}", "${POD_IP}"]}
{{- else if $g.tls.enableAutoEncrypt }}
auto_encrypt: {allow_tls: true}
{{- end }}
{{- end }}
{{- if $it.bootstrapToken }}
acl:
  enabled: true
  default_policy: deny
  enable_token_persistence: true
  tokens:
    agent: ${TRIBUNE_AGENT_TOKEN}
    dns: ${TRIBUNE_DNS_TOKEN}
    {{- if $isServer }}
    initial_management: ${TRIBUNE_AGENT_TOKEN}
    {{- end }}
{{- else if and $isServer $it.unmanagedToken }}
acl: {tokens: {initial_management: "${TRIBUNE_AGENT_TOKEN}"}}
{{- end }}
{{- if and $g.metrics.enabled $g.metrics.enableAgentMetrics }}
{{- $filters := list }}
{{- range $g.metrics.prefixFilter.allowList }}{{ $filters = append $filters (print "+" .) }}{{ end }}
{{- range $g.metrics.prefixFilter.blockList }}{{ $filters = append $filters (print "-" .) }}{{ end }}
telemetry:
  prometheus_retention_time: {{ quote $g.metrics.agentMetricsRetentionTime }}
  disable_hostname: {{ $g.metrics.disableAgentHostName }}
  prefix_filter: {{ toJson $filters }}
{{- end }}
{{- end -}}

{{/* The agent's ServiceAccount, which has no rights, and its ConfigMap. */}}
{{- define "tribune.agentObjects" -}}
{{- $root := first . -}}
{{- $role := last . -}}
{{- $own := index $root.Values $role -}}
apiVersion: v1
kind: ServiceAccount
{{ include "tribune.metadata" (list $root $role $role $own.serviceAccount.annotations) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "tribune.metadata" (list $root (print $role "-config") $role) }}
data:
  chart.json: |- {{- include "tribune.agentConfig" . | fromYaml | toPrettyJson | nindent 4 }}
  extra.json: |- {{- include "tribune.extraConfig" . | nindent 4 }}
{{- end -}}

{{- define "tribune.extraConfig" -}}
{{- $given := index (first .).Values (last .) "extraConfig" | default "{}" -}}
{{- if kindIs "string" $given }}{{ tpl $given (first .) | trim }}{{ else }}{{ toJson $given }}{{ end -}}
{{- end -}}

{{/* The pod's template. After the role it takes the names of the ports that are opened on the node. */}}
{{- define "tribune.agentPod" -}}
{{- $root := first . -}}
{{- $role := index . 1 -}}
{{- $onHost := last . -}}
{{- $g := $root.Values.global -}}
{{- $own := index $root.Values $role -}}
{{- $isServer := eq $role "server" -}}
{{- $it := include "tribune.facts" $root | fromYaml -}}
{{- $config := include "tribune.agentConfig" (list $root $role) | fromYaml -}}
{{- $scheme := ternary "https" "http" $g.tls.enabled -}}
{{- $annotations := dict
  "consul.hashicorp.com/auto-join-port" (toString (int $config.ports.serf_lan))
  "consul.hashicorp.com/config-checksum" (include "tribune.agentObjects" (list $root $role) | sha256sum) -}}
{{- if $config.telemetry -}}
  {{- $_ := merge $annotations (dict
    "prometheus.io/scrape" "true" "prometheus.io/scheme" $scheme "prometheus.io/port" (toString $it.apiPort)
    "prometheus.io/path" "/v1/agent/metrics" "prometheus.io/param_format" "prometheus") -}}
{{- end -}}
{{- $fields := dict "HOST_IP" "status.hostIP" "POD_IP" "status.podIP" "HOSTNAME" "metadata.name" "TRIBUNE_NODE" "spec.nodeName" -}}
{{- $secrets := dict "TRIBUNE_GOSSIP_KEY" $it.gossipKey "TRIBUNE_DNS_TOKEN" $it.dnsToken "TRIBUNE_AGENT_TOKEN" (ternary (or $it.bootstrapToken $it.unmanagedToken) $it.clientToken $isServer) -}}
{{- $container := include "tribune.container" (list $root (index $own.containerSecurityContext $role) $own) -}}
{{ include "tribune.podMetadata" (list $root $role (dict "hasDNS" "true") $annotations $own) }}
spec:
  {{- include "tribune.podSpec" (list $root $own) | nindent 2 }}
  serviceAccountName: {{ $it.name }}-{{ $role }}
  automountServiceAccountToken: {{ print $config.retry_join $own.extraConfig | contains "provider=" }}
  {{- if $own.hostNetwork }}
  hostNetwork: true
  {{- end }}
  dnsPolicy: {{ $own.dnsPolicy | default (ternary "ClusterFirstWithHostNet" "ClusterFirst" (eq $own.hostNetwork true)) }}
  initContainers:
    - name: config
      {{- $container | nindent 6 }}
      command:
        - tribune
        - k8s
        - expand-config
        - -from=/consul/template
        - -to=/consul/config
        {{- range $name, $source := merge (dict) $fields $secrets }}{{ if $source }}
        - {{ $name }}
        {{- end }}{{ end }}
      env:
        {{- range $name, $path := $fields }}
        - {name: {{ $name }}, valueFrom: {fieldRef: {fieldPath: {{ $path }}}}}
        {{- end }}
        {{- range $name, $entry := $secrets }}{{ if $entry }}
        - {name: {{ $name }}, valueFrom: {secretKeyRef: {{ toJson $entry }}}}
        {{- end }}{{ end }}
      volumeMounts:
        - {name: template, mountPath: /consul/template}
        - {name: config, mountPath: /consul/config}
  containers:
    - name: consul
      {{- $container | nindent 6 }}
      command:
        - tribune
        - agent
        - -config-dir=/consul/config
        {{- range $own.extraVolumes }}{{ if .load }}
        - -config-dir=/consul/userconfig/{{ .name }}
        {{- end }}{{ end }}
      env:
        - {name: CONSUL_HTTP_ADDR, value: "{{ $scheme }}://127.0.0.1:{{ $it.apiPort }}"}
        {{- if $g.tls.enabled }}
        - {name: CONSUL_CACERT, value: /consul/tls/ca.crt}
        {{- end }}
        {{- range $name, $value := $own.extraEnvironmentVars }}
        - {name: {{ quote $name }}, value: {{ quote $value }}}
        {{- end }}
      ports:
        {{- $ports := dict
          "http" $config.ports.http "https" $config.ports.https "grpc" (max $config.ports.grpc $config.ports.grpc_tls)
          "server" (ternary 8300 -1 $isServer) "serflan-tcp" $config.ports.serf_lan "serflan-udp" $config.ports.serf_lan
          "dns-tcp" 8600 "dns-udp" 8600 }}
        {{- range $name, $port := $ports }}{{ if gt (int $port) 0 }}
        - {name: {{ $name }}, containerPort: {{ $port }}, protocol: {{ ternary "UDP" "TCP" (hasSuffix "udp" $name) }}
          {{- if has $name $onHost }}, hostPort: {{ $port }}{{ end }}}
        {{- end }}{{ end }}
      {{- /* Only a leader can answer this, and it needs no token. */}}
      {{- $ready := dict "path" "/v1/health/node/-" "port" $it.apiPort "scheme" (upper $scheme) }}
      readinessProbe: {{ $own.readinessProbe | default (dict "httpGet" $ready "periodSeconds" 3 "timeoutSeconds" 10) | toJson }}
      {{- with $own.livenessProbe }}
      livenessProbe: {{ toJson . }}
      {{- end }}
      volumeMounts:
        - {name: data, mountPath: /consul/data}
        - {name: config, mountPath: /consul/config, readOnly: true}
        {{- if $g.tls.enabled }}
        - {name: tls, mountPath: /consul/tls, readOnly: true}
        {{- end }}
        {{- range $own.extraVolumes }}
        - {name: userconfig-{{ .name }}, mountPath: /consul/userconfig/{{ .name }}, readOnly: true}
        {{- end }}
    {{- with $own.extraContainers }}{{ toYaml . | nindent 4 }}{{ end }}
  volumes:
    - {name: template, configMap: {name: {{ $it.name }}-{{ $role }}-config}}
    - {name: config, emptyDir: {medium: Memory}}
    {{- if $own.dataDirectoryHostPath }}
    - {name: data, hostPath: {path: {{ quote $own.dataDirectoryHostPath }}, type: DirectoryOrCreate}}
    {{- else if not $isServer }}
    - {name: data, emptyDir: {}}
    {{- end }}
    {{- if $g.tls.enabled }}
    - name: tls
      projected:
        sources:
          - {{ include "tribune.secretFile" (list $it.caCert "ca.crt") }}
          {{- if $config.tls.defaults.cert_file }}
          {{- $secret := dig "serverCert" "secretName" "" $own | default (printf "%s-%s-cert" $it.name $role) }}
          {{- range list "tls.crt" "tls.key" }}
          - {{ include "tribune.secretFile" (list (dict "name" $secret "key" .) .) }}
          {{- end }}
          {{- end }}
    {{- end }}
    {{- range $own.extraVolumes }}
    - name: userconfig-{{ .name }}
      {{ .type }}: {{ merge (pick . "items") (dict (ternary "secretName" "name" (eq .type "secret")) .name) | toJson }}
    {{- end }}
{{- end -}}
