{{/* These two keep consul-k8s's names, because values such as server.affinity call them. */}}
{{- define "consul.name" -}}
{{- .Values.nameOverride | default "consul" | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "consul.fullname" -}}
{{- $default := printf "%s-%s" .Release.Name (include "consul.name" .) -}}
{{- coalesce .Values.fullnameOverride .Values.global.name $default | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* What follows from the values, as YAML. Templates take it as `$it`. */}}
{{- define "tribune.facts" -}}
{{- $v := .Values -}}
{{- $g := $v.global -}}
{{- $name := include "consul.fullname" . -}}
{{- $on := dict -}}
{{- range $component := list "server" "client" "ui" "syncCatalog" "connectInject" -}}
  {{- $own := index $v $component "enabled" -}}
  {{- $_ := set $on $component (ternary $g.enabled $own (eq (toString $own) "-")) -}}
{{- end -}}
{{- $transparent := $v.connectInject.transparentProxy.defaultEnabled -}}
name: {{ $name }}
server: {{ $on.server }}
client: {{ $on.client }}
sync: {{ $on.syncCatalog }}
wantsInject: {{ $on.connectInject }}
inject: {{ and $on.connectInject (or (and $on.server $v.server.connect) $v.externalServers.enabled) }}
ui: {{ and $on.server $on.ui }}
dns: {{ and (or $on.server $on.client) (ternary $transparent $v.dns.enabled (eq (toString $v.dns.enabled) "-")) }}
http: {{ not (and $g.tls.enabled $g.tls.httpsOnly) }}
apiPort: {{ ternary 8501 8500 $g.tls.enabled }}
serversHost: {{ $name }}-server.{{ .Release.Namespace }}.svc
{{- if $g.gossipEncryption.autoGenerate }}
gossipKey: {name: {{ $name }}-gossip-encryption-key, key: key}
{{- else if $g.gossipEncryption.secretName }}
gossipKey: {name: {{ quote $g.gossipEncryption.secretName }}, key: {{ quote $g.gossipEncryption.secretKey }}}
{{- end }}
{{- if $g.tls.enabled }}
caCert: {name: {{ $g.tls.caCert.secretName | default (print $name "-ca-cert") | quote }}, key: {{ $g.tls.caCert.secretKey | default "tls.crt" | quote }}}
caKey: {name: {{ $g.tls.caKey.secretName | default (print $name "-ca-key") | quote }}, key: {{ $g.tls.caKey.secretKey | default "tls.key" | quote }}}
issuesServerCert: {{ and $on.server (not $v.server.serverCert.secretName) }}
issuesClientCert: {{ and $on.client (not $g.tls.enableAutoEncrypt) }}
{{- end }}
{{- if and $g.acls.bootstrapToken.secretName (not $g.acls.manageSystemACLs) }}
unmanagedToken: {name: {{ quote $g.acls.bootstrapToken.secretName }}, key: {{ quote $g.acls.bootstrapToken.secretKey }}}
{{- end }}
{{- if $g.acls.manageSystemACLs }}
bootstrapToken: {name: {{ $g.acls.bootstrapToken.secretName | default (print $name "-bootstrap-acl-token") | quote }}, key: {{ $g.acls.bootstrapToken.secretKey | default "token" | quote }}}
clientToken: {name: {{ $name }}-client-acl-token, key: token}
dnsToken: {name: {{ $name }}-dns-acl-token, key: token}
{{- end }}
{{- if $v.syncCatalog.aclSyncToken.secretName }}
syncToken: {name: {{ quote $v.syncCatalog.aclSyncToken.secretName }}, key: {{ quote $v.syncCatalog.aclSyncToken.secretKey }}}
{{- else if $g.acls.manageSystemACLs }}
syncToken: {name: {{ $name }}-catalog-sync-acl-token, key: token}
{{- end }}
{{- with $v.connectInject }}
{{- if .aclInjectToken.secretName }}
injectToken: {name: {{ quote .aclInjectToken.secretName }}, key: {{ quote .aclInjectToken.secretKey }}}
{{- else if $g.acls.manageSystemACLs }}
injectToken: {name: {{ $name }}-connect-inject-acl-token, key: token}
{{- end }}
{{- if or .overrideAuthMethodName $g.acls.manageSystemACLs }}
authMethod: {{ .overrideAuthMethodName | default (print $name "-k8s-auth-method") | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Takes the root and a component. */}}
{{- define "tribune.selector" -}}
{{- $root := first . -}}
app: {{ include "consul.name" $root }}
release: {{ quote $root.Release.Name }}
component: {{ last . }}
{{- end -}}

{{/* Takes the root, the end of the object's name, its component and optionally annotations. */}}
{{- define "tribune.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ include "consul.fullname" $root }}-{{ index . 1 }}
  namespace: {{ $root.Release.Namespace }}
  labels:
    {{- include "tribune.selector" (list $root (index . 2)) | nindent 4 }}
    {{- with $root.Values.global.extraLabels }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- with slice . 3 | compact }}
  annotations: {{- include "tribune.yaml" (list $root (first .)) | nindent 4 }}
  {{- end }}
{{- end -}}

{{/* Takes the root, and YAML either as it is or as a template in a string. */}}
{{- define "tribune.yaml" -}}
{{- $value := last . -}}
{{- if kindIs "string" $value }}{{ tpl $value (first .) | trim }}{{ else }}{{ toYaml $value }}{{ end -}}
{{- end -}}

{{/* The same, for a map, which it gives as JSON. */}}
{{- define "tribune.map" -}}
{{- $given := last . | default dict -}}
{{- $map := include "tribune.yaml" (list (first .) $given) | fromYaml -}}
{{- if and $map.Error (eq (len $map) 1) }}{{ fail (printf "%q is not a map in YAML: %s" $given $map.Error) }}{{ end -}}
{{- toJson $map -}}
{{- end -}}

{{/* Takes the root, the end of the names, the kind of role, and its rules. */}}
{{- define "tribune.role" -}}
{{- $root := first . -}}
{{- $name := printf "%s-%s" (include "consul.fullname" $root) (index . 1) -}}
{{- $kind := index . 2 -}}
{{- $place := dict "name" $name "namespace" $root.Release.Namespace -}}
{{- if eq $kind "ClusterRole" }}{{ $place = dict "name" (printf "%s-%s" $name $root.Release.Namespace) }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $place | nindent 2 }}
rules: {{- range last . }}
  - {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $place | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $place.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $root.Release.Namespace }}}
{{- end -}}
