{{- $it := include "tribune.facts" . | fromYaml -}}
{{- if $it.inject -}}
{{- $own := .Values.connectInject -}}
{{- $settings := include "tribune.injectorSettings" . | fromYaml -}}
{{- $watch := list "list" "watch" -}}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") -}}
{{- $secrets := dict "apiGroups" (list "") "resources" (list "secrets") -}}
{{- $definitions := list -}}
{{- range list "meshes" "proxydefaults" "servicedefaults" "serviceintentions" "servicerouters" "servicesplitters" "serviceresolvers"
  "ingressgateways" "terminatinggateways" "jwtproviders" "gatewayclassconfigs" "gatewaypolicies" "meshservices" "routeretryfilters" "routetimeoutfilters" -}}
  {{- $definitions = append $definitions (print . ".consul.hashicorp.com") -}}
{{- end -}}
{{- $standard := list "gatewayclasses" "gateways" "httproutes" "tcproutes" "referencegrants" -}}
{{- range $standard }}{{ $definitions = append $definitions (print . ".gateway.networking.k8s.io") }}{{ end -}}
{{- $gatewayApi := dict "apiGroups" (list "gateway.networking.k8s.io") -}}
{{- $keep := concat $watch (list "get" "create" "patch") -}}
apiVersion: v1
kind: ServiceAccount
{{ include "tribune.metadata" (list . "connect-injector" "connect-injector" $own.serviceAccount.annotations) }}
{{- include "tribune.role" (list . "connect-injector" "Role" (list
  (merge (dict "verbs" (list "create")) $leases)
  (merge (dict "verbs" (list "get" "update") "resourceNames" (list $settings.lease)) $leases)
  (merge (dict "verbs" (list "create")) $secrets)
  (merge (dict "verbs" (list "get" "update") "resourceNames" (list $settings.certificateSecret)) $secrets))) }}
{{- include "tribune.role" (list . "connect-injector" "ClusterRole" (list
  (dict "apiGroups" (list "") "resources" (list "pods" "nodes" "namespaces") "verbs" $watch)
  (dict "apiGroups" (list "") "resources" (list "services" "serviceaccounts" "secrets") "verbs" $keep)
  (dict "apiGroups" (list "apps") "resources" (list "deployments") "verbs" $keep)
  (merge (dict "resources" $standard "verbs" (append $watch "get")) $gatewayApi)
  (merge (dict "resources" (list "gatewayclasses") "verbs" (list "create")) $gatewayApi)
  (merge (dict "resources" (list "gatewayclasses/status" "gateways/status" "httproutes/status" "tcproutes/status") "verbs" (list "patch")) $gatewayApi)
  (dict "apiGroups" (list "") "resources" (list "pods" "namespaces") "verbs" (list "get"))
  (dict "apiGroups" (list "discovery.k8s.io") "resources" (list "endpointslices") "verbs" $watch)
  (dict "apiGroups" (list "events.k8s.io") "resources" (list "events") "verbs" (list "create"))
  (dict "apiGroups" (list "consul.hashicorp.com") "resources" (list "*") "verbs" (append $watch "patch"))
  (dict "apiGroups" (list "apiextensions.k8s.io") "resources" (list "customresourcedefinitions") "resourceNames" $definitions "verbs" $keep)
  (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list "mutatingwebhookconfigurations" "validatingwebhookconfigurations")
    "resourceNames" (list $settings.webhook) "verbs" (list "get" "update")))) }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "tribune.metadata" (list . "connect-injector" "connect-injector") }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels: {{- include "tribune.selector" (list . "connect-injector") | nindent 6 }}
  template:
    {{- include "tribune.podMetadata" (list . "connect-injector" dict dict $own) | nindent 4 }}
    spec:
      {{- include "tribune.podSpec" (list . $own) | nindent 6 }}
      serviceAccountName: {{ $it.name }}-connect-injector
      containers:
        - name: sidecar-injector
          {{- include "tribune.container" (list . nil $own) | nindent 10 }}
          readinessProbe: {httpGet: {path: /health/ready, port: 8080}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: 8080}, timeoutSeconds: 10, failureThreshold: 6}
          command:
            - tribune
            - k8s
            - inject-connect
            - {{ print "-settings=" (toJson $settings) | replace "'" "''" | replace "$" "$$" | squote }}
      {{- include "tribune.connection" (list . $it.injectToken $own) | replace "\n" "\n      " }}
---
apiVersion: v1
kind: Service
{{ include "tribune.metadata" (list . "connect-injector" "connect-injector") }}
spec:
  selector: {{- include "tribune.selector" (list . "connect-injector") | nindent 4 }}
  ports:
    - {port: 443, targetPort: 8443}
{{- with $own.disruptionBudget }}{{ if .enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "tribune.metadata" (list $ "connect-injector" "connect-injector") }}
spec:
  {{- if kindIs "invalid" .minAvailable }}
  maxUnavailable: {{ ternary 1 .maxUnavailable (kindIs "invalid" .maxUnavailable) }}
  {{- else }}
  minAvailable: {{ .minAvailable }}
  {{- end }}
  selector:
    matchLabels: {{- include "tribune.selector" (list $ "connect-injector") | nindent 6 }}
{{- end }}{{ end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: {{ $settings.webhook }}}
webhooks:
  - name: pods.consul.hashicorp.com
    {{- include "tribune.webhook" (list . "/mutate") | nindent 4 }}
    failurePolicy: {{ $own.failurePolicy }}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    namespaceSelector: {{ include "tribune.map" (list . $own.namespaceSelector) }}
    # Pods that stay out of the mesh do not wait for the injector.
    matchConditions:
      - name: may-join-the-mesh
        expression: >-
          (has(object.metadata.annotations) && 'consul.hashicorp.com/connect-inject' in object.metadata.annotations
          ? object.metadata.annotations['consul.hashicorp.com/connect-inject'] : '{{ $own.default }}') != 'false'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ $settings.webhook }}}
webhooks:
  - name: resources.consul.hashicorp.com
    {{- include "tribune.webhook" (list . "/validate") | nindent 4 }}
    failurePolicy: Fail
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [consul.hashicorp.com], apiVersions: ["*"], resources: ["*"]}
{{- end }}
