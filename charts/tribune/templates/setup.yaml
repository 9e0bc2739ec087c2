{{- /* Keeps keys, certificates and tokens in their Secrets, which the other pods wait for. */ -}}
{{- $it := include "tribune.facts" . | fromYaml -}}
{{- $g := .Values.global -}}
{{- $plan := dict -}}
{{- $written := list -}}
{{- $read := list -}}

{{- if $g.gossipEncryption.autoGenerate -}}
  {{- $_ := set $plan "gossipKey" $it.gossipKey -}}
  {{- $written = append $written $it.gossipKey.name -}}
{{- end -}}

{{- $certificates := list -}}
{{- if $it.issuesServerCert -}}
  {{- $service := print $it.name "-server" -}}
  {{- $names := list (printf "*.server.%s.%s" $g.datacenter $g.domain) -}}
  {{- range list $service (print $service "." .Release.Namespace) $it.serversHost -}}
    {{- $names = concat $names (list . (print "*." .)) -}}
  {{- end -}}
  {{- $names = without $names (print "*." $service) -}}
  {{- $certificates = append $certificates (dict "secret" (print $service "-cert") "isServer" true
    "names" (concat $names $g.tls.serverAdditionalDNSSANs) "addresses" $g.tls.serverAdditionalIPSANs) -}}
{{- end -}}
{{- if $it.issuesClientCert -}}
  {{- $certificates = append $certificates (dict "secret" (print $it.name "-client-cert") "isServer" false "names" list "addresses" list) -}}
{{- end -}}
{{- if or $certificates (and $g.tls.caCert.secretName $it.caCert $it.bootstrapToken (not .Values.externalServers.useSystemRoots)) -}}
  {{- $generate := not $g.tls.caCert.secretName -}}
  {{- $_ := merge $plan (dict "certificates" $certificates "ca" (dict "certificate" $it.caCert "key" $it.caKey "generate" $generate)) -}}
  {{- $ca := list $it.caCert.name $it.caKey.name -}}
  {{- if $generate }}{{ $written = concat $written $ca }}{{ else }}{{ $read = $ca }}{{ end -}}
  {{- range $certificates }}{{ $written = append $written .secret }}{{ end -}}
{{- end -}}

{{- if $it.bootstrapToken -}}
  {{- $nodes := "node_prefix \"\" { policy = \"read\" }\n" -}}
  {{- $services := "service_prefix \"\" { policy = \"read\" }\n" -}}
  {{- $tokens := list -}}
  {{- if or $it.server $it.client -}}
    {{- $rules := print $nodes $services "query_prefix \"\" { policy = \"read\" }\n" -}}
    {{- $tokens = append $tokens (dict "secret" $it.dnsToken "policy" (print $it.name "-dns") "rules" $rules) -}}
  {{- end -}}
  {{- if $it.client -}}
    {{- $rules := print (replace "read" "write" $nodes) $services -}}
    {{- $tokens = append $tokens (dict "secret" $it.clientToken "policy" (print $it.name "-client") "rules" $rules) -}}
  {{- end -}}
  {{- with .Values.syncCatalog }}{{ if and (or $it.sync .cleanupNodeOnRemoval) (not .aclSyncToken.secretName) -}}
    {{- $rules := print $nodes $services -}}
    {{- if .toConsul -}}
      {{- $rules = print $nodes (replace "read" "write" $services) (printf "node %q { policy = \"write\" }\n" .consulNodeName) -}}
    {{- end -}}
    {{- $tokens = append $tokens (dict "secret" $it.syncToken "policy" (print $it.name "-sync-" .consulNodeName) "rules" $rules) -}}
  {{- end }}{{ end -}}
  {{- with .Values.connectInject }}{{ if $it.inject -}}
    {{- if not .aclInjectToken.secretName -}}
      {{- /* Only `acl` lets it delete the tokens of pods that have gone. */ -}}
      {{- $rules := print "acl = \"write\"\nmesh = \"write\"\n" (replace "read" "write" $nodes) "service_prefix \"\" {\n  policy = \"write\"\n  intentions = \"write\"\n}\n" -}}
      {{- $tokens = append $tokens (dict "secret" $it.injectToken "policy" (print $it.name "-connect-inject") "rules" $rules) -}}
    {{- end -}}
    {{- if not .overrideAuthMethodName -}}
      {{- $host := ternary $.Values.externalServers.k8sAuthMethodHost "https://kubernetes.default.svc" $.Values.externalServers.enabled -}}
      {{- $_ := set $plan "login" (dict "name" $it.authMethod "host" $host "secret" (print $it.name "-auth-method") "selector" (.aclBindingRuleSelector | default "")) -}}
      {{- $gateways := list -}}
      {{- range (include "tribune.gateways" $ | fromJson).all -}}
        {{- $selector := printf "serviceaccount.name==%q and serviceaccount.namespace==%q" .account $.Release.Namespace -}}
        {{- $gateways = append $gateways (dict "name" .name "role" .role "selector" $selector) -}}
      {{- end -}}
      {{- $_ := set $plan.login "gateways" $gateways -}}
      {{- $read = append $read $plan.login.secret -}}
    {{- end -}}
  {{- end }}{{ end -}}
  {{- $_ := merge $plan (dict "bootstrapToken" $it.bootstrapToken "tokens" $tokens) -}}
  {{- $written = append $written $it.bootstrapToken.name -}}
  {{- range $tokens }}{{ $written = append $written .secret.name }}{{ end -}}
{{- end -}}

{{- if $plan -}}
{{- $_ := merge $plan (pick $g "datacenter" "domain") -}}
apiVersion: v1
kind: ServiceAccount
{{ include "tribune.metadata" (list . "setup" "setup") }}
{{- $secrets := dict "apiGroups" (list "") "resources" (list "secrets") }}
{{- include "tribune.role" (list . "setup" "Role" (list
  (merge (dict "verbs" (list "create")) $secrets)
  (merge (dict "verbs" (list "get") "resourceNames" (concat $written $read)) $secrets)
  (merge (dict "verbs" (list "update") "resourceNames" $written) $secrets))) }}
{{- if $it.issuesClientCert }}
{{- include "tribune.role" (list . "setup" "ClusterRole" (list (dict "apiGroups" (list "") "resources" (list "nodes") "verbs" (list "list")))) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "tribune.metadata" (list . "setup" "setup") }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "tribune.selector" (list . "setup") | nindent 6 }}
  template:
    {{- include "tribune.podMetadata" (list . "setup" dict dict $g.acls) | nindent 4 }}
    spec:
      {{- include "tribune.podSpec" (list . $g.acls) | nindent 6 }}
      serviceAccountName: {{ $it.name }}-setup
      containers:
        - name: setup
          {{- include "tribune.container" (list . nil $g.acls) | nindent 10 }}
          command:
            - tribune
            - k8s
            - setup
            - {{ print "-plan=" (toJson $plan) | replace "'" "''" | squote }}
            {{- include "tribune.controllerFlags" (list . dict) | nindent 12 }}
          readinessProbe: {httpGet: {path: /health/ready, port: 8080}, periodSeconds: 2}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory}}
{{- with $plan.login }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "tribune.metadata" (list $ "auth-method" "auth-method") }}
{{- include "tribune.role" (list $ "auth-method" "ClusterRole" (list
  (dict "apiGroups" (list "authentication.k8s.io") "resources" (list "tokenreviews") "verbs" (list "create"))
  (dict "apiGroups" (list "") "resources" (list "serviceaccounts") "verbs" (list "get")))) }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
{{ include "tribune.metadata" (list $ "auth-method" "auth-method" (dict "kubernetes.io/service-account.name" .secret)) }}
{{- end }}
{{- end }}
