---
# Source: tribune/templates/inject.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: demo-consul-connect-injector
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: connect-injector
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: consul
      release: "demo"
      component: connect-injector
---
# Source: tribune/templates/server.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: demo-consul-server
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: server
spec:
  maxUnavailable: 0
  selector:
    matchLabels:
      app: consul
      release: "demo"
      component: server

---
# Source: tribune/templates/inject.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: demo-consul-connect-injector
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: connect-injector
---
# Source: tribune/templates/server.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: demo-consul-server
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: server
---
# Source: tribune/templates/server.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-consul-server-config
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: server
data:
  chart.json: |-
    {
      "advertise_addr": "${POD_IP}",
      "auto_reload_config": true,
      "autopilot": {
        "min_quorum": 1
      },
      "bind_addr": "${POD_IP}",
      "bootstrap_expect": 1,
      "client_addr": "127.0.0.1 ${POD_IP}",
      "connect": {
        "enabled": true
      },
      "data_dir": "/consul/data",
      "datacenter": "dc1",
      "domain": "consul",
      "log_json": false,
      "log_level": "info",
      "ports": {
        "grpc": 8502,
        "grpc_tls": -1,
        "http": 8500,
        "https": -1,
        "serf_lan": 8301
      },
      "recursors": [],
      "retry_interval": "5s",
      "retry_join": [
        "demo-consul-server.default.svc:8301"
      ],
      "server": true,
      "ui_config": {
        "enabled": true
      }
    }
  extra.json: |-
    {}
---
# Source: tribune/templates/inject.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: demo-consul-connect-injector-default
rules:
  - {"apiGroups":[""],"resources":["pods","nodes","namespaces"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resources":["services","serviceaccounts","secrets"],"verbs":["list","watch","get","create","patch"]}
  - {"apiGroups":["apps"],"resources":["deployments"],"verbs":["list","watch","get","create","patch"]}
  - {"apiGroups":["gateway.networking.k8s.io"],"resources":["gatewayclasses","gateways","httproutes","tcproutes","referencegrants"],"verbs":["list","watch","get"]}
  - {"apiGroups":["gateway.networking.k8s.io"],"resources":["gatewayclasses"],"verbs":["create"]}
  - {"apiGroups":["gateway.networking.k8s.io"],"resources":["gatewayclasses/status","gateways/status","httproutes/status","tcproutes/status"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["pods","namespaces"],"verbs":["get"]}
  - {"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"],"verbs":["list","watch"]}
  - {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["create"]}
  - {"apiGroups":["consul.hashicorp.com"],"resources":["*"],"verbs":["list","watch","patch"]}
  - {"apiGroups":["apiextensions.k8s.io"],"resourceNames":["meshes.consul.hashicorp.com","proxydefaults.consul.hashicorp.com","servicedefaults.consul.hashicorp.com","serviceintentions.consul.hashicorp.com","servicerouters.consul.hashicorp.com","servicesplitters.consul.hashicorp.com","serviceresolvers.consul.hashicorp.com","ingressgateways.consul.hashicorp.com","terminatinggateways.consul.hashicorp.com","jwtproviders.consul.hashicorp.com","gatewayclassconfigs.consul.hashicorp.com","gatewaypolicies.consul.hashicorp.com","meshservices.consul.hashicorp.com","routeretryfilters.consul.hashicorp.com","routetimeoutfilters.consul.hashicorp.com","gatewayclasses.gateway.networking.k8s.io","gateways.gateway.networking.k8s.io","httproutes.gateway.networking.k8s.io","tcproutes.gateway.networking.k8s.io","referencegrants.gateway.networking.k8s.io"],"resources":["customresourcedefinitions"],"verbs":["list","watch","get","create","patch"]}
  - {"apiGroups":["admissionregistration.k8s.io"],"resourceNames":["demo-consul-connect-injector"],"resources":["mutatingwebhookconfigurations","validatingwebhookconfigurations"],"verbs":["get","update"]}
---
# Source: tribune/templates/inject.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: demo-consul-connect-injector-default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: demo-consul-connect-injector-default}
subjects:
  - {kind: ServiceAccount, name: demo-consul-connect-injector, namespace: default}
---
# Source: tribune/templates/inject.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: demo-consul-connect-injector
  namespace: default
rules:
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
  - {"apiGroups":["coordination.k8s.io"],"resourceNames":["consul-controller-lock"],"resources":["leases"],"verbs":["get","update"]}
  - {"apiGroups":[""],"resources":["secrets"],"verbs":["create"]}
  - {"apiGroups":[""],"resourceNames":["demo-consul-connect-inject-webhook-cert"],"resources":["secrets"],"verbs":["get","update"]}
---
# Source: tribune/templates/inject.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: demo-consul-connect-injector
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: demo-consul-connect-injector}
subjects:
  - {kind: ServiceAccount, name: demo-consul-connect-injector, namespace: default}
---
# Source: tribune/templates/inject.yaml
apiVersion: v1
kind: Service
metadata:
  name: demo-consul-connect-injector
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: connect-injector
spec:
  selector:
    app: consul
    release: "demo"
    component: connect-injector
  ports:
    - {port: 443, targetPort: 8443}
---
# Source: tribune/templates/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: demo-consul-server
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: server
spec:
  clusterIP: None
  # Servers must find each other before any is ready.
  publishNotReadyAddresses: true
  selector:
    app: consul
    release: "demo"
    component: server
  ports:
    - {name: grpc, port: 8502, protocol: TCP}
    - {name: http, port: 8500, protocol: TCP}
    - {name: serflan-tcp, port: 8301, protocol: TCP}
    - {name: serflan-udp, port: 8301, protocol: UDP}
    - {name: server, port: 8300, protocol: TCP}
---
# Source: tribune/templates/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: demo-consul-dns
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: dns
spec:
  type: ClusterIP
  selector: {app: consul, release: "demo", hasDNS: "true"}
  ports:
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: dns-tcp}
    - {name: dns-udp, port: 53, protocol: UDP, targetPort: dns-udp}
---
# Source: tribune/templates/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: demo-consul-ui
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: ui
spec:
  type: ClusterIP
  selector:
    app: consul
    release: "demo"
    component: server
  ports:
    - {name: http, port: 80, targetPort: 8500}

---
# Source: tribune/templates/inject.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo-consul-connect-injector
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: connect-injector
spec:
  replicas: 1
  selector:
    matchLabels:
      app: consul
      release: "demo"
      component: connect-injector
  template:
    metadata:
      labels:
        app: consul
        release: "demo"
        component: connect-injector
      annotations:
        consul.hashicorp.com/connect-inject: "false"
    spec:
      # Or a Service named consul-dns would put CONSUL_DNS_PORT into the environment.
      enableServiceLinks: false
      securityContext: {"fsGroup":1000,"runAsGroup":1000,"runAsNonRoot":true,"runAsUser":100,"seccompProfile":{"type":"RuntimeDefault"}}
      serviceAccountName: demo-consul-connect-injector
      containers:
        - name: sidecar-injector
          image: "tribune:0.1.0"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"200Mi"},"requests":{"cpu":"50m","memory":"200Mi"}}
          readinessProbe: {httpGet: {path: /health/ready, port: 8080}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: 8080}, timeoutSeconds: 10, failureThreshold: 6}
          command:
            - tribune
            - k8s
            - inject-connect
            - '-settings={"allowedNamespaces":["*"],"authMethod":null,"certificateSecret":"demo-consul-connect-inject-webhook-cert","datacenter":"dc1","defaults":{"connect-inject":"false","consul-dns":"true","consul-envoy-proxy-concurrency":"2","enable-metrics":"false","enable-metrics-merging":"false","enable-sidecar-proxy-lifecycle":"true","merged-metrics-port":"20100","prometheus-scrape-path":"/metrics","prometheus-scrape-port":"20200","sidecar-proxy-lifecycle-graceful-port":"20600","sidecar-proxy-lifecycle-graceful-shutdown-path":"/graceful_shutdown","sidecar-proxy-lifecycle-graceful-startup-path":"/graceful_startup","sidecar-proxy-lifecycle-shutdown-grace-period-seconds":"30","sidecar-proxy-liveness-failure-seconds":"0","sidecar-proxy-startup-failure-seconds":"0","sidecar-proxy-type":"envoy","transparent-proxy":"true","transparent-proxy-overwrite-probes":"true"},"definesGatewayApi":true,"deniedNamespaces":[],"domain":"consul","gatewayClass":{"deployment":{"defaultInstances":1,"maxInstances":1,"minInstances":1,"resources":{"limits":{"memory":"100Mi"},"requests":{"cpu":"100m","memory":"100Mi"}}},"mapPrivilegedContainerPorts":0,"metrics":{"enabled":false,"path":null,"port":null},"nodeSelector":{},"serviceType":"LoadBalancer"},"image":"tribune:0.1.0","imagePullPolicy":null,"imagePullSecrets":[],"initResources":{"limits":{"memory":"150Mi"},"requests":{"cpu":"50m","memory":"25Mi"}},"lease":"consul-controller-lock","namespace":"default","nodeMeta":{},"podFlags":["-log-level=info","-log-json=false","-api-timeout=5s","-use-tls=false","-addresses=demo-consul-server.default.svc","-http-port=8500","-grpc-port=8502"],"service":"demo-consul-connect-injector","terminatingRoles":{},"usesCni":false,"webhook":"demo-consul-connect-injector"}'
            - -log-level=info
            - -log-json=false
            - -api-timeout=5s
            - -use-tls=false
            - -addresses=demo-consul-server.default.svc
            - -http-port=8500
---
# Source: tribune/templates/server.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: demo-consul-server
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: server
spec:
  serviceName: demo-consul-server
  replicas: 1
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}
  selector:
    matchLabels:
      app: consul
      release: "demo"
      component: server
  template:
    metadata:
      labels:
        app: consul
        release: "demo"
        component: server
        hasDNS: "true"
      annotations:
        consul.hashicorp.com/auto-join-port: "8301"
        consul.hashicorp.com/config-checksum: d832945762ad42cfeac94b9c88e8d946a828cf24ee9ffcef4053d2b02809990a
        consul.hashicorp.com/connect-inject: "false"
    spec:
      # Or a Service named consul-dns would put CONSUL_DNS_PORT into the environment.
      enableServiceLinks: false
      securityContext: {"fsGroup":1000,"runAsGroup":1000,"runAsNonRoot":true,"runAsUser":100,"seccompProfile":{"type":"RuntimeDefault"}}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: consul, release: "demo", component: server}
      serviceAccountName: demo-consul-server
      automountServiceAccountToken: false
      dnsPolicy: ClusterFirst
      initContainers:
        - name: config
          image: "tribune:0.1.0"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"200Mi"},"requests":{"cpu":"100m","memory":"200Mi"}}
          command:
            - tribune
            - k8s
            - expand-config
            - -from=/consul/template
            - -to=/consul/config
            - HOSTNAME
            - HOST_IP
            - POD_IP
            - TRIBUNE_NODE
          env:
            - {name: HOSTNAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: TRIBUNE_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          volumeMounts:
            - {name: template, mountPath: /consul/template}
            - {name: config, mountPath: /consul/config}
      containers:
        - name: consul
          image: "tribune:0.1.0"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"200Mi"},"requests":{"cpu":"100m","memory":"200Mi"}}
          command:
            - tribune
            - agent
            - -config-dir=/consul/config
          env:
            - {name: CONSUL_HTTP_ADDR, value: "http://127.0.0.1:8500"}
          ports:
            - {name: dns-tcp, containerPort: 8600, protocol: TCP}
            - {name: dns-udp, containerPort: 8600, protocol: UDP}
            - {name: grpc, containerPort: 8502, protocol: TCP}
            - {name: http, containerPort: 8500, protocol: TCP}
            - {name: serflan-tcp, containerPort: 8301, protocol: TCP}
            - {name: serflan-udp, containerPort: 8301, protocol: UDP}
            - {name: server, containerPort: 8300, protocol: TCP}
          readinessProbe: {"httpGet":{"path":"/v1/health/node/-","port":8500,"scheme":"HTTP"},"periodSeconds":3,"timeoutSeconds":10}
          volumeMounts:
            - {name: data, mountPath: /consul/data}
            - {name: config, mountPath: /consul/config, readOnly: true}
      volumes:
        - {name: template, configMap: {name: demo-consul-server-config}}
        - {name: config, emptyDir: {medium: Memory}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
---
# Source: tribune/templates/inject.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: demo-consul-connect-injector}
webhooks:
  - name: pods.consul.hashicorp.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: demo-consul-connect-injector, namespace: default, path: /mutate}
    failurePolicy: Fail
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    namespaceSelector: {"matchExpressions":[{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","local-path-storage","openebs","gmp-system","gke-managed-cim"]},{"key":"openshift.io/cluster-monitoring","operator":"DoesNotExist"}]}
    # Pods that stay out of the mesh do not wait for the injector.
    matchConditions:
      - name: may-join-the-mesh
        expression: >-
          (has(object.metadata.annotations) && 'consul.hashicorp.com/connect-inject' in object.metadata.annotations
          ? object.metadata.annotations['consul.hashicorp.com/connect-inject'] : 'false') != 'false'
---
# Source: tribune/templates/inject.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: demo-consul-connect-injector}
webhooks:
  - name: resources.consul.hashicorp.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: demo-consul-connect-injector, namespace: default, path: /validate}
    failurePolicy: Fail
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [consul.hashicorp.com], apiVersions: ["*"], resources: ["*"]}
