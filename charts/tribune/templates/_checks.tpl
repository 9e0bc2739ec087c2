{{/* Takes the root and a dotted path, and gives the value there as JSON. */}}
{{- define "tribune.valueAt" -}}
{{- $value := (first .).Values.AsMap -}}
{{- range splitList "." (last .) }}{{ $value = ternary (get (ternary $value dict (kindIs "map" $value)) .) "" (kindIs "map" $value) }}{{ end -}}
{{- toJson $value -}}
{{- end -}}

{{/* Takes the root and a list from unbuilt.yaml, and gives a line for each value that asks for something. */}}
{{- define "tribune.unbuilt" -}}
{{- $root := first . -}}
{{- range $group := index ($root.Files.Get "unbuilt.yaml" | fromYaml) (last .) -}}
{{- range $path, $idle := $group.values -}}
{{- $value := include "tribune.valueAt" (list $root $path) -}}
{{- if not (has $value (list "null" "false" `""` `"-"` "[]" "{}" (toJson $idle))) }}
- {{ $path }} {{ with $group.fix }}cannot be honoured: {{ . }}{{ else }}has no effect: {{ $group.reason }}{{ end }}.
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* A line for each mistake in a switch. Nothing else can be judged until they are right. */}}
{{- define "tribune.switchMistakes" -}}
{{- range $path := list "server.enabled" "client.enabled" "ui.enabled" "dns.enabled" "syncCatalog.enabled" "connectInject.enabled"
  "server.exposeService.enabled" "dns.enableRedirection" "connectInject.metrics.defaultEnabled" "connectInject.apiGateway.managedGatewayClass.metrics.enabled" -}}
{{- $value := include "tribune.valueAt" (list $ $path) -}}
{{- if not (has $value (list "true" "false" `"-"` `""`)) }}
- {{ $path }} is the text {{ $value }}: write true or false without quotes, or "-" to inherit.
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "tribune.mistakes" -}}
{{- $it := include "tribune.facts" . | fromYaml -}}
{{- $v := .Values -}}
{{- $g := $v.global -}}
{{- $external := $v.externalServers -}}
{{- include "tribune.unbuilt" (list . "refused") -}}

{{- if and $it.client (not $it.server) (not $v.client.join) }}
- client.enabled has no servers to join: set server.enabled, or list them in client.join (externalServers.hosts is not used for that).
{{- end -}}
{{- if and (or $it.sync $it.bootstrapToken) (not $it.server) (not $external.enabled) }}
- {{ ternary "syncCatalog.enabled" "global.acls.manageSystemACLs" $it.sync }} has no servers to talk to: set server.enabled, or externalServers.enabled with externalServers.hosts.
{{- end -}}
{{- if and $external.enabled $it.server }}
- externalServers.enabled needs server.enabled: false.
{{- end -}}
{{- if and $external.enabled (not $external.hosts) }}
- externalServers.enabled needs externalServers.hosts.
{{- end -}}
{{- if and $it.server $it.client $v.server.exposeGossipAndRPCPorts (or $v.client.exposeGossipPorts $v.client.hostNetwork) (eq (int $v.server.ports.serflan.port) 8301) }}
- server.exposeGossipAndRPCPorts and {{ ternary "client.exposeGossipPorts" "client.hostNetwork" $v.client.exposeGossipPorts }} both take port 8301 of a node, so a server and a client could not share one: set server.ports.serflan.port to 9301.
{{- end -}}
{{- if and $v.server.bootstrapExpect (lt (int $v.server.bootstrapExpect) (int $v.server.replicas)) }}
- server.bootstrapExpect is below server.replicas, which could found two clusters: remove it.
{{- end -}}
{{- if and $it.sync $v.syncCatalog.toConsul (not $v.syncCatalog.k8sAllowNamespaces) (not $v.syncCatalog.k8sSourceNamespace) }}
- syncCatalog.k8sAllowNamespaces is empty, so nothing would be synced: use ["*"], or set syncCatalog.toConsul to false.
{{- end -}}
{{- with $v.connectInject -}}
{{- if and $it.wantsInject (not $it.inject) .default }}
- connectInject.default has no mesh to put pods into: set server.enabled and server.connect, or externalServers.
{{- end -}}
{{- if and $it.inject $external.enabled $it.bootstrapToken (not .overrideAuthMethodName) (not $external.k8sAuthMethodHost) }}
- externalServers.k8sAuthMethodHost must say where the servers reach this cluster's API, or pods could not log in; or set connectInject.enabled to false.
{{- end -}}
{{- if and $it.inject (ne (empty $it.authMethod) (empty $it.injectToken)) }}
- connectInject.overrideAuthMethodName and aclInjectToken go together, unless global.acls.manageSystemACLs makes the other.
{{- end -}}
{{- end -}}

{{- with $v.connectInject.apiGateway.managedGatewayClass.deployment -}}
{{- if or (gt (int .minInstances) (int .defaultInstances)) (gt (int .defaultInstances) (int (.maxInstances | default 8))) }}
- connectInject.apiGateway.managedGatewayClass.deployment.defaultInstances must be from minInstances to maxInstances: change those too.
{{- end -}}
{{- end -}}
{{- $names := list -}}
{{- range (include "tribune.gateways" . | fromJson).all -}}
{{- if not $it.inject }}
- the {{ .kind }} {{ .name }} would never be registered: set connectInject.enabled, and server.connect or externalServers.
{{- else if has .name $names }}
- two gateways are named {{ .name }}: give each its own name.
{{- else if has .name (list "server" "client" "dns" "ui" "setup" "connect-injector" "sync-catalog" "cni" "expose-servers") }}
- the {{ .kind }} {{ .name }} has the name of one of the chart's own parts: give it another.
{{- else if ne (.consulNamespace | default "default") "default" }}
- the {{ .kind }} {{ .name }} has a consulNamespace, which is a feature of Consul Enterprise: remove it.
{{- end -}}
{{- $names = append $names .name -}}
{{- end -}}

{{- range $path, $pair := dict "connectInject.aclInjectToken" $v.connectInject.aclInjectToken "global.gossipEncryption" $g.gossipEncryption "global.acls.bootstrapToken" $g.acls.bootstrapToken "syncCatalog.aclSyncToken" $v.syncCatalog.aclSyncToken -}}
{{- if ne (empty $pair.secretName) (empty $pair.secretKey) }}
- {{ $path }} needs both secretName and secretKey, or neither.
{{- end -}}
{{- end -}}
{{- if and $g.gossipEncryption.autoGenerate $g.gossipEncryption.secretName }}
- global.gossipEncryption has both autoGenerate and secretName: remove one.
{{- end -}}
{{- if and (not $g.tls.enabled) (or $g.tls.enableAutoEncrypt $g.tls.caCert.secretName $v.server.serverCert.secretName) }}
- enableAutoEncrypt, caCert and serverCert would leave everything in plaintext: set global.tls.enabled.
{{- end -}}
{{- if and $g.tls.enabled (not $g.tls.caCert.secretName) -}}
{{- if or $g.tls.caKey.secretName $v.server.serverCert.secretName (and (not $it.server) (or $it.client (not $external.useSystemRoots))) }}
- global.tls.caCert.secretName must name the CA that signed the servers' certificates.
{{- end -}}
{{- else if and (or $it.issuesServerCert $it.issuesClientCert) (not $g.tls.caKey.secretName) }}
- global.tls.caCert cannot sign without global.tls.caKey: give that, or server.serverCert and global.tls.enableAutoEncrypt.
{{- end -}}
{{- if and $it.server $g.tls.enableAutoEncrypt (not $v.server.connect) }}
- global.tls.enableAutoEncrypt takes certificates from the mesh's CA: set server.connect to true.
{{- end -}}
{{- range $v.client.join }}{{ if and $it.client (contains "provider=" .) (not (contains "provider=k8s" .)) }}
- client.join can search only with provider=k8s: list the servers' addresses or a DNS name.
{{- end }}{{ end -}}
{{- if and $it.ui $v.ui.ingress.enabled (not $v.ui.service.enabled) }}
- ui.ingress.enabled has nothing to lead to: set ui.service.enabled.
{{- end -}}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace (print $it.name "-server") | dig "spec" "replicas" 0 | int -}}
{{- if and $it.server (lt (int $v.server.replicas) $running) }}
- server.replicas is below the {{ $running }} that run, and the rest could be left without a quorum: first remove servers one by one, as docs/kubernetes.md shows.
{{- end -}}
{{- range $role := list "server" "client" -}}
{{- with index $v $role "securityContext" }}{{ if and .runAsNonRoot (eq (toString .runAsUser) "0") }}
- {{ $role }}.securityContext has runAsUser 0, which its runAsNonRoot forbids: set that to false.
{{- end }}{{ end -}}
{{- with (include "tribune.extraConfig" (list $ $role) | fromJson).Error }}
- {{ $role }}.extraConfig is not a JSON object: {{ . }}.
{{- end -}}
{{- end -}}

{{- /* The schema lets any key into `global`, which a parent chart shares. */ -}}
{{- if .Chart.IsRoot -}}
{{- $known := list "enabled" "name" "datacenter" "domain" "image" "imagePullPolicy" "imagePullSecrets" "logLevel" "logJSON" "extraLabels" "recursors" "consulAPITimeout" -}}
{{- range regexFindAll `global\.\w+` (.Files.Get "unbuilt.yaml") -1 }}{{ $known = append $known (trimPrefix "global." .) }}{{ end -}}
{{- range keys $g | sortAlpha }}{{ if not (has . $known) }}
- global.{{ . }} is not a value: check its spelling against `helm show values`.
{{- end }}{{ end -}}
{{- end -}}
{{- end -}}
