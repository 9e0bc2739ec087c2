{{/* What every pod has. Each of these takes the root first, and the component's values last. */}}

{{/* Between them: the component's name, and labels and annotations of its own. */}}
{{- define "tribune.podMetadata" -}}
{{- $root := first . -}}
{{- $own := last . -}}
{{- $given := include "tribune.map" (list $root $own.annotations) | fromJson -}}
metadata:
  labels:
    {{- include "tribune.selector" (list $root (index . 1)) | nindent 4 }}
    {{- with merge (index . 2) ($own.extraLabels | default dict) $root.Values.global.extraLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  annotations: {{- merge $given (index . 3) (dict "consul.hashicorp.com/connect-inject" "false") | toYaml | nindent 4 }}
{{- end -}}

{{- define "tribune.podSpec" -}}
{{- $root := first . -}}
{{- $own := last . -}}
{{- $security := $own.securityContext | default (dict "runAsNonRoot" true "runAsUser" 100 "runAsGroup" 1000 "fsGroup" 1000) -}}
{{- if $root.Values.global.openshift.enabled }}{{ $security = omit $security "runAsUser" "runAsGroup" "fsGroup" }}{{ end -}}
# Or a Service named consul-dns would put CONSUL_DNS_PORT into the environment.
enableServiceLinks: false
securityContext: {{ merge (deepCopy $security) (dict "seccompProfile" (dict "type" "RuntimeDefault")) | toJson }}
{{- with $root.Values.global.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key := list "affinity" "tolerations" "nodeSelector" "topologySpreadConstraints" }}
{{- with index $own $key }}
{{ $key }}: {{- include "tribune.yaml" (list $root .) | nindent 2 }}
{{- end }}
{{- end }}
{{- with $own.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- end -}}

{{- define "tribune.isConsulImage" -}}
{{- if regexMatch "(^|/)hashicorp(preview)?/consul[a-z0-9-]*([:@]|$)|^consul([:@]|$)" (. | default "") }}true{{ end -}}
{{- end -}}

{{/* Between them: a securityContext of the container's own. */}}
{{- define "tribune.container" -}}
{{- $root := first . -}}
{{- $own := last . -}}
{{- $image := print "tribune:" $root.Chart.AppVersion -}}
{{- range list $root.Values.global.image $own.image | compact -}}
  {{- if not (include "tribune.isConsulImage" .) }}{{ $image = . }}{{ end -}}
{{- end -}}
{{- $strict := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) -}}
image: {{ quote $image }}
{{- with $root.Values.global.imagePullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
securityContext: {{ index . 1 | default $strict | toJson }}
resources: {{ include "tribune.map" (list $root $own.resources) }}
{{- end -}}

{{/* The flags with which a controller reaches the servers, and logs. */}}
{{- define "tribune.controllerFlags" -}}
{{- $root := first . -}}
{{- $it := include "tribune.facts" $root | fromYaml -}}
{{- $g := $root.Values.global -}}
{{- $external := $root.Values.externalServers -}}
- -log-level={{ (last .).logLevel | default $g.logLevel }}
- -log-json={{ $g.logJSON }}
- -api-timeout={{ $g.consulAPITimeout }}
- -use-tls={{ $g.tls.enabled }}
{{- if $external.enabled }}
- {{ print "-addresses=" (join "," $external.hosts) | quote }}
- -http-port={{ $external.httpsPort }}
{{- with $external.tlsServerName }}
- {{ print "-tls-server-name=" . | quote }}
{{- end }}
{{- else }}
- -addresses={{ $it.serversHost }}
- -http-port={{ $it.apiPort }}
{{- if $g.tls.enabled }}
- -tls-server-name=server.{{ $g.datacenter }}.{{ $g.domain }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The end of a controller's pod, from its container's last flags on. Between them: its token. */}}
{{- define "tribune.connection" -}}
{{- $root := first . -}}
{{- $token := index . 1 -}}
{{- $it := include "tribune.facts" $root | fromYaml -}}
{{- $hasCa := and $it.caCert (not (and $root.Values.externalServers.enabled $root.Values.externalServers.useSystemRoots)) }}
      {{- include "tribune.controllerFlags" (list $root (last .)) | nindent 6 }}
      {{- if $hasCa }}
      - -ca-cert-file=/consul/secrets/ca.crt
      {{- end }}
      {{- if $token }}
      - -token-file=/consul/secrets/token
      {{- end }}
    {{- if or $hasCa $token }}
    volumeMounts:
      - {name: secrets, mountPath: /consul/secrets, readOnly: true}
volumes:
  - name: secrets
    projected:
      sources:
        {{- if $hasCa }}
        - {{ include "tribune.secretFile" (list $it.caCert "ca.crt") }}
        {{- end }}
        {{- with $token }}
        - {{ include "tribune.secretFile" (list . "token") }}
        {{- end }}
    {{- end }}
{{- end -}}

{{/* Takes a Secret's name and key, and the file's name. */}}
{{- define "tribune.secretFile" -}}
{{- $entry := first . -}}
{{- dict "secret" (dict "name" $entry.name "items" (list (dict "key" $entry.key "path" (last .)))) | toJson -}}
{{- end -}}
