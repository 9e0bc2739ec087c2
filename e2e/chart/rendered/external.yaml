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
# Source: tribune/templates/client.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: demo-consul-client
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: client
---
# Source: tribune/templates/cni.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: demo-consul-cni
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: cni
---
# Source: tribune/templates/gateways.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: demo-consul-door
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: ingress-gateway
---
# Source: tribune/templates/gateways.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: demo-consul-terminating-gateway
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: terminating-gateway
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
# Source: tribune/templates/setup.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: demo-consul-setup
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: setup
---
# Source: tribune/templates/setup.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: demo-consul-auth-method
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: auth-method
---
# Source: tribune/templates/sync.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: demo-consul-sync-catalog
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: sync-catalog
---
# Source: tribune/templates/setup.yaml
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: demo-consul-auth-method
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: auth-method
  annotations:
    kubernetes.io/service-account.name: demo-consul-auth-method

---
# Source: tribune/templates/client.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-consul-client-config
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: client
data:
  chart.json: |-
    {
      "acl": {
        "default_policy": "deny",
        "enable_token_persistence": true,
        "enabled": true,
        "tokens": {
          "agent": "${TRIBUNE_AGENT_TOKEN}",
          "dns": "${TRIBUNE_DNS_TOKEN}"
        }
      },
      "advertise_addr": "${POD_IP}",
      "auto_reload_config": true,
      "bind_addr": "${POD_IP}",
      "client_addr": "127.0.0.1 ${POD_IP}",
      "data_dir": "/consul/data",
      "datacenter": "dc1",
      "domain": "consul",
      "encrypt": "${TRIBUNE_GOSSIP_KEY}",
      "log_json": false,
      "log_level": "info",
      "node_meta": {
        "host-ip": "${HOST_IP}",
        "pod-name": "${HOSTNAME}",
        "rack": "1"
      },
      "node_name": "${TRIBUNE_NODE}",
      "ports": {
        "grpc": -1,
        "grpc_tls": 8502,
        "http": -1,
        "https": 8501,
        "serf_lan": 8301
      },
      "recursors": [],
      "retry_interval": "5s",
      "retry_join": [
        "a.example"
      ],
      "telemetry": {
        "disable_hostname": false,
        "prefix_filter": [],
        "prometheus_retention_time": "1m"
      },
      "tls": {
        "defaults": {
          "ca_file": "/consul/tls/ca.crt",
          "cert_file": "/consul/tls/tls.crt",
          "key_file": "/consul/tls/tls.key"
        },
        "grpc": {
          "use_auto_cert": false
        },
        "internal_rpc": {
          "verify_incoming": false,
          "verify_server_hostname": true
        }
      }
    }
  extra.json: |-
    {"telemetry": {"statsd_address": "HOST_IP:8125"}}
---
# Source: tribune/templates/cni.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: demo-consul-cni-default
rules:
  - {"apiGroups":[""],"resources":["pods"],"verbs":["get"]}
  - {"apiGroups":[""],"resources":["pods/status"],"verbs":["patch"]}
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
# Source: tribune/templates/setup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: demo-consul-setup-default
rules:
  - {"apiGroups":[""],"resources":["nodes"],"verbs":["list"]}
---
# Source: tribune/templates/setup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: demo-consul-auth-method-default
rules:
  - {"apiGroups":["authentication.k8s.io"],"resources":["tokenreviews"],"verbs":["create"]}
  - {"apiGroups":[""],"resources":["serviceaccounts"],"verbs":["get"]}
---
# Source: tribune/templates/sync.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: demo-consul-sync-catalog-default
rules:
  - {"apiGroups":[""],"resources":["services","nodes"],"verbs":["list","watch"]}
  - {"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"],"verbs":["list","watch"]}
  - {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["create"]}
  - {"apiGroups":["networking.k8s.io"],"resources":["ingresses"],"verbs":["list","watch"]}
---
# Source: tribune/templates/cni.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: demo-consul-cni-default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: demo-consul-cni-default}
subjects:
  - {kind: ServiceAccount, name: demo-consul-cni, namespace: default}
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
# Source: tribune/templates/setup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: demo-consul-setup-default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: demo-consul-setup-default}
subjects:
  - {kind: ServiceAccount, name: demo-consul-setup, namespace: default}
---
# Source: tribune/templates/setup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: demo-consul-auth-method-default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: demo-consul-auth-method-default}
subjects:
  - {kind: ServiceAccount, name: demo-consul-auth-method, namespace: default}
---
# Source: tribune/templates/sync.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: demo-consul-sync-catalog-default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: demo-consul-sync-catalog-default}
subjects:
  - {kind: ServiceAccount, name: demo-consul-sync-catalog, namespace: default}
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
# Source: tribune/templates/setup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: demo-consul-setup
  namespace: default
rules:
  - {"apiGroups":[""],"resources":["secrets"],"verbs":["create"]}
  - {"apiGroups":[""],"resourceNames":["demo-consul-client-cert","mine","demo-consul-dns-acl-token","demo-consul-client-acl-token","demo-consul-catalog-sync-acl-token","demo-consul-connect-inject-acl-token","mine","mine","demo-consul-auth-method"],"resources":["secrets"],"verbs":["get"]}
  - {"apiGroups":[""],"resourceNames":["demo-consul-client-cert","mine","demo-consul-dns-acl-token","demo-consul-client-acl-token","demo-consul-catalog-sync-acl-token","demo-consul-connect-inject-acl-token"],"resources":["secrets"],"verbs":["update"]}
---
# Source: tribune/templates/sync.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: demo-consul-sync-catalog
  namespace: default
rules:
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
  - {"apiGroups":["coordination.k8s.io"],"resourceNames":["demo-consul-sync-catalog"],"resources":["leases"],"verbs":["get","update"]}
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
# Source: tribune/templates/setup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: demo-consul-setup
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: demo-consul-setup}
subjects:
  - {kind: ServiceAccount, name: demo-consul-setup, namespace: default}
---
# Source: tribune/templates/sync.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: demo-consul-sync-catalog
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: demo-consul-sync-catalog}
subjects:
  - {kind: ServiceAccount, name: demo-consul-sync-catalog, namespace: default}
---
# Source: tribune/templates/gateways.yaml
apiVersion: v1
kind: Service
metadata:
  name: demo-consul-door
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: ingress-gateway
spec:
  type: LoadBalancer
  selector:
    app: consul
    component: ingress-gateway
    ingress-gateway-name: demo-consul-door
    release: demo
  ports:
    - {name: gateway-0, port: 443, nodePort: 30443}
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
# Source: tribune/templates/client.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: demo-consul-client
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: client
spec:
  selector:
    matchLabels:
      app: consul
      release: "demo"
      component: client
  template:
    metadata:
      labels:
        app: consul
        release: "demo"
        component: client
        hasDNS: "true"
      annotations:
        consul.hashicorp.com/auto-join-port: "8301"
        consul.hashicorp.com/config-checksum: b0c0ed6cd42d770b9f250d9d90e28c2adbefc3f56f4a7ba3291aa485cf0e38e4
        consul.hashicorp.com/connect-inject: "false"
        prometheus.io/param_format: prometheus
        prometheus.io/path: /v1/agent/metrics
        prometheus.io/port: "8501"
        prometheus.io/scheme: https
        prometheus.io/scrape: "true"
    spec:
      # Or a Service named consul-dns would put CONSUL_DNS_PORT into the environment.
      enableServiceLinks: false
      securityContext: {"fsGroup":1000,"runAsGroup":1000,"runAsNonRoot":true,"runAsUser":100,"seccompProfile":{"type":"RuntimeDefault"}}
      tolerations:
        - operator: Exists
      serviceAccountName: demo-consul-client
      automountServiceAccountToken: false
      dnsPolicy: ClusterFirst
      initContainers:
        - name: config
          image: "registry.example/tribune:1"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"100Mi"},"requests":{"cpu":"100m","memory":"100Mi"}}
          command:
            - tribune
            - k8s
            - expand-config
            - -from=/consul/template
            - -to=/consul/config
            - HOSTNAME
            - HOST_IP
            - POD_IP
            - TRIBUNE_AGENT_TOKEN
            - TRIBUNE_DNS_TOKEN
            - TRIBUNE_GOSSIP_KEY
            - TRIBUNE_NODE
          env:
            - {name: HOSTNAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: TRIBUNE_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: TRIBUNE_AGENT_TOKEN, valueFrom: {secretKeyRef: {"key":"token","name":"demo-consul-client-acl-token"}}}
            - {name: TRIBUNE_DNS_TOKEN, valueFrom: {secretKeyRef: {"key":"token","name":"demo-consul-dns-acl-token"}}}
            - {name: TRIBUNE_GOSSIP_KEY, valueFrom: {secretKeyRef: {"key":"gossip","name":"mine"}}}
          volumeMounts:
            - {name: template, mountPath: /consul/template}
            - {name: config, mountPath: /consul/config}
      containers:
        - name: consul
          image: "registry.example/tribune:1"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"100Mi"},"requests":{"cpu":"100m","memory":"100Mi"}}
          command:
            - tribune
            - agent
            - -config-dir=/consul/config
            - -config-dir=/consul/userconfig/more
          env:
            - {name: CONSUL_HTTP_ADDR, value: "https://127.0.0.1:8501"}
            - {name: CONSUL_CACERT, value: /consul/tls/ca.crt}
          ports:
            - {name: dns-tcp, containerPort: 8600, protocol: TCP}
            - {name: dns-udp, containerPort: 8600, protocol: UDP}
            - {name: grpc, containerPort: 8502, protocol: TCP, hostPort: 8502}
            - {name: https, containerPort: 8501, protocol: TCP, hostPort: 8501}
            - {name: serflan-tcp, containerPort: 8301, protocol: TCP}
            - {name: serflan-udp, containerPort: 8301, protocol: UDP}
          readinessProbe: {"httpGet":{"path":"/v1/health/node/-","port":8501,"scheme":"HTTPS"},"periodSeconds":3,"timeoutSeconds":10}
          volumeMounts:
            - {name: data, mountPath: /consul/data}
            - {name: config, mountPath: /consul/config, readOnly: true}
            - {name: tls, mountPath: /consul/tls, readOnly: true}
            - {name: userconfig-more, mountPath: /consul/userconfig/more, readOnly: true}
      volumes:
        - {name: template, configMap: {name: demo-consul-client-config}}
        - {name: config, emptyDir: {medium: Memory}}
        - {name: data, emptyDir: {}}
        - name: tls
          projected:
            sources:
              - {"secret":{"items":[{"key":"ca","path":"ca.crt"}],"name":"mine"}}
              - {"secret":{"items":[{"key":"tls.crt","path":"tls.crt"}],"name":"demo-consul-client-cert"}}
              - {"secret":{"items":[{"key":"tls.key","path":"tls.key"}],"name":"demo-consul-client-cert"}}
        - name: userconfig-more
          configMap: {"name":"more"}

---
# Source: tribune/templates/cni.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: demo-consul-cni
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: cni
spec:
  selector:
    matchLabels:
      app: consul
      release: "demo"
      component: cni
  template:
    metadata:
      labels:
        app: consul
        release: "demo"
        component: cni
      annotations:
        consul.hashicorp.com/connect-inject: "false"
    spec:
      # Or a Service named consul-dns would put CONSUL_DNS_PORT into the environment.
      enableServiceLinks: false
      securityContext: {"runAsGroup":0,"runAsNonRoot":false,"runAsUser":0,"seccompProfile":{"type":"RuntimeDefault"}}
      tolerations:
        - operator: Exists
      serviceAccountName: demo-consul-cni
      # So that it starts even while the plugin fails.
      hostNetwork: true
      containers:
        - name: install-cni
          image: "registry.example/tribune:1"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"100Mi"},"requests":{"cpu":"75m","memory":"75Mi"}}
          command:
            - tribune
            - k8s
            - install-cni
            - -log-level=info
            - -log-json=false
            - "-cni-bin-dir=/opt/cni/bin"
            - "-cni-net-dir=/etc/cni/net.d"
          volumeMounts:
            - {name: programs, mountPath: "/opt/cni/bin"}
            - {name: networks, mountPath: "/etc/cni/net.d"}
      volumes:
        - {name: programs, hostPath: {path: "/opt/cni/bin", type: Directory}}
        - {name: networks, hostPath: {path: "/etc/cni/net.d", type: Directory}}

---
# Source: tribune/templates/gateways.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo-consul-door
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: ingress-gateway
spec:
  replicas: 2
  selector:
    matchLabels:
      app: consul
      component: ingress-gateway
      ingress-gateway-name: demo-consul-door
      release: demo
  template:
    metadata:
      labels:
        app: consul
        release: "demo"
        component: ingress-gateway
        consul.hashicorp.com/connect-inject-managed-by: consul-k8s-endpoints-controller
        ingress-gateway-name: demo-consul-door
      annotations:
        consul.hashicorp.com/connect-inject: "false"
        consul.hashicorp.com/enable-metrics: "true"
        consul.hashicorp.com/gateway-consul-service-name: door
        consul.hashicorp.com/gateway-kind: ingress-gateway
        prometheus.io/path: /metrics
        prometheus.io/port: "20200"
        prometheus.io/scrape: "true"
        shift: night
        team: edge
    spec:
      # Or a Service named consul-dns would put CONSUL_DNS_PORT into the environment.
      enableServiceLinks: false
      securityContext: {"fsGroup":1000,"runAsGroup":1000,"runAsNonRoot":true,"runAsUser":100,"seccompProfile":{"type":"RuntimeDefault"},"sysctls":[{"name":"net.ipv4.ip_unprivileged_port_start","value":"0"}]}
      serviceAccountName: demo-consul-door
      terminationGracePeriodSeconds: 10
      containers:
        - name: ingress-gateway
          image: "registry.example/tribune:1"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"100Mi"},"requests":{"cpu":"100m","memory":"100Mi"}}
          command:
            - tribune
            - k8s
            - dataplane
            - -log-level=info
            - -log-json=false
            - -api-timeout=5s
            - -use-tls=true
            - "-addresses=a.example,b.example"
            - -http-port=8501
            - "-tls-server-name=server.dc1.consul"
            - -grpc-port=8502
          env:
            - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            - {name: TRIBUNE_BRIEF, value: '{"datacenter":"dc1","domain":"consul","drain_timeout":{"nanos":0,"secs":10},"envoy_arguments":["--concurrency","2"]}'}
            - {name: CONSUL_CACERT_PEM, valueFrom: {secretKeyRef: {"key":"ca","name":"mine"}}}
            - {name: CONSUL_LOGIN_AUTH_METHOD, value: "demo-consul-k8s-auth-method"}
            - {name: CONSUL_LOGIN_BEARER_TOKEN_FILE, value: /var/run/secrets/kubernetes.io/serviceaccount/token}
          readinessProbe: {httpGet: {path: /ready, port: 21000}, periodSeconds: 2, timeoutSeconds: 5}
          lifecycle: {preStop: {httpGet: {path: /departed, port: 21000}}}
          volumeMounts:
            - {name: shared, mountPath: /consul/connect-inject}
      volumes:
        - {name: shared, emptyDir: {medium: Memory}}
---
# Source: tribune/templates/gateways.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo-consul-terminating-gateway
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: terminating-gateway
spec:
  replicas: 1
  selector:
    matchLabels:
      app: consul
      component: terminating-gateway
      release: demo
      terminating-gateway-name: demo-consul-terminating-gateway
  template:
    metadata:
      labels:
        app: consul
        release: "demo"
        component: terminating-gateway
        consul.hashicorp.com/connect-inject-managed-by: consul-k8s-endpoints-controller
        terminating-gateway-name: demo-consul-terminating-gateway
      annotations:
        consul.hashicorp.com/connect-inject: "false"
        consul.hashicorp.com/enable-metrics: "true"
        consul.hashicorp.com/gateway-consul-service-name: terminating-gateway
        consul.hashicorp.com/gateway-kind: terminating-gateway
        prometheus.io/path: /metrics
        prometheus.io/port: "20200"
        prometheus.io/scrape: "true"
    spec:
      # Or a Service named consul-dns would put CONSUL_DNS_PORT into the environment.
      enableServiceLinks: false
      securityContext: {"fsGroup":1000,"runAsGroup":1000,"runAsNonRoot":true,"runAsUser":100,"seccompProfile":{"type":"RuntimeDefault"},"sysctls":[{"name":"net.ipv4.ip_unprivileged_port_start","value":"0"}]}
      serviceAccountName: demo-consul-terminating-gateway
      terminationGracePeriodSeconds: 10
      containers:
        - name: terminating-gateway
          image: "registry.example/tribune:1"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"100Mi"},"requests":{"cpu":"100m","memory":"100Mi"}}
          command:
            - tribune
            - k8s
            - dataplane
            - -log-level=info
            - -log-json=false
            - -api-timeout=5s
            - -use-tls=true
            - "-addresses=a.example,b.example"
            - -http-port=8501
            - "-tls-server-name=server.dc1.consul"
            - -grpc-port=8502
          env:
            - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            - {name: TRIBUNE_BRIEF, value: '{"datacenter":"dc1","domain":"consul","drain_timeout":{"nanos":0,"secs":10},"envoy_arguments":["--concurrency","2"]}'}
            - {name: CONSUL_CACERT_PEM, valueFrom: {secretKeyRef: {"key":"ca","name":"mine"}}}
            - {name: CONSUL_LOGIN_AUTH_METHOD, value: "demo-consul-k8s-auth-method"}
            - {name: CONSUL_LOGIN_BEARER_TOKEN_FILE, value: /var/run/secrets/kubernetes.io/serviceaccount/token}
          readinessProbe: {httpGet: {path: /ready, port: 21000}, periodSeconds: 2, timeoutSeconds: 5}
          lifecycle: {preStop: {httpGet: {path: /departed, port: 21000}}}
          volumeMounts:
            - {name: shared, mountPath: /consul/connect-inject}
            - {name: userconfig-bank, mountPath: /consul/userconfig/bank, readOnly: true}
      volumes:
        - {name: shared, emptyDir: {medium: Memory}}
        - name: userconfig-bank
          secret: {"secretName":"bank"}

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
  replicas: 2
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
          image: "registry.example/tribune:1"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"200Mi"},"requests":{"cpu":"50m","memory":"200Mi"}}
          readinessProbe: {httpGet: {path: /health/ready, port: 8080}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: 8080}, timeoutSeconds: 10, failureThreshold: 6}
          command:
            - tribune
            - k8s
            - inject-connect
            - '-settings={"allowedNamespaces":["*"],"authMethod":"demo-consul-k8s-auth-method","certificateSecret":"demo-consul-connect-inject-webhook-cert","datacenter":"dc1","defaults":{"connect-inject":"true","consul-dns":"true","consul-envoy-proxy-concurrency":"2","enable-metrics":"true","enable-metrics-merging":"false","enable-sidecar-proxy-lifecycle":"true","envoy-extra-args":"--service-zone ''a $$(B)''","merged-metrics-port":"20100","prometheus-scrape-path":"/metrics","prometheus-scrape-port":"20200","sidecar-proxy-cpu-limit":"1","sidecar-proxy-lifecycle-graceful-port":"20600","sidecar-proxy-lifecycle-graceful-shutdown-path":"/graceful_shutdown","sidecar-proxy-lifecycle-graceful-startup-path":"/graceful_startup","sidecar-proxy-lifecycle-shutdown-grace-period-seconds":"30","sidecar-proxy-liveness-failure-seconds":"0","sidecar-proxy-memory-limit":"64Mi","sidecar-proxy-startup-failure-seconds":"0","sidecar-proxy-type":"envoy","transparent-proxy":"true","transparent-proxy-overwrite-probes":"true"},"definesGatewayApi":true,"deniedNamespaces":[],"domain":"consul","gatewayClass":{"copyAnnotations":{"service":["external-dns.alpha.kubernetes.io/hostname"]},"deployment":{"defaultInstances":1,"maxInstances":1,"minInstances":1,"resources":{"limits":{"memory":"100Mi"},"requests":{"cpu":"100m","memory":"100Mi"}}},"mapPrivilegedContainerPorts":0,"metrics":{"enabled":true,"path":null,"port":null},"nodeSelector":{},"serviceType":"LoadBalancer","tolerations":[{"operator":"Exists"}]},"image":"registry.example/tribune:1","imagePullPolicy":null,"imagePullSecrets":[],"initResources":{"limits":{"memory":"150Mi"},"requests":{"cpu":"50m","memory":"25Mi"}},"lease":"consul-controller-lock","namespace":"default","nodeMeta":{"rack":"1"},"podFlags":["-log-level=info","-log-json=false","-api-timeout=5s","-use-tls=true","-addresses=a.example,b.example","-http-port=8501","-tls-server-name=server.dc1.consul","-grpc-port=8502"],"service":"demo-consul-connect-injector","terminatingRoles":{"terminating-gateway":"demo-consul-terminating-gateway-acl-role"},"usesCni":true,"webhook":"demo-consul-connect-injector"}'
            - -log-level=info
            - -log-json=false
            - -api-timeout=5s
            - -use-tls=true
            - "-addresses=a.example,b.example"
            - -http-port=8501
            - "-tls-server-name=server.dc1.consul"
            - -ca-cert-file=/consul/secrets/ca.crt
            - -token-file=/consul/secrets/token
          volumeMounts:
            - {name: secrets, mountPath: /consul/secrets, readOnly: true}
      volumes:
        - name: secrets
          projected:
            sources:
              - {"secret":{"items":[{"key":"ca","path":"ca.crt"}],"name":"mine"}}
              - {"secret":{"items":[{"key":"token","path":"token"}],"name":"demo-consul-connect-inject-acl-token"}}
---
# Source: tribune/templates/setup.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo-consul-setup
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: setup
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app: consul
      release: "demo"
      component: setup
  template:
    metadata:
      labels:
        app: consul
        release: "demo"
        component: setup
      annotations:
        consul.hashicorp.com/connect-inject: "false"
    spec:
      # Or a Service named consul-dns would put CONSUL_DNS_PORT into the environment.
      enableServiceLinks: false
      securityContext: {"fsGroup":1000,"runAsGroup":1000,"runAsNonRoot":true,"runAsUser":100,"seccompProfile":{"type":"RuntimeDefault"}}
      serviceAccountName: demo-consul-setup
      containers:
        - name: setup
          image: "registry.example/tribune:1"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"50Mi"},"requests":{"cpu":"50m","memory":"50Mi"}}
          command:
            - tribune
            - k8s
            - setup
            - '-plan={"bootstrapToken":{"key":"token","name":"mine"},"ca":{"certificate":{"key":"ca","name":"mine"},"generate":false,"key":{"key":"ca-key","name":"mine"}},"certificates":[{"addresses":[],"isServer":false,"names":[],"secret":"demo-consul-client-cert"}],"datacenter":"dc1","domain":"consul","login":{"gateways":[{"name":"door","role":"demo-consul-door-acl-role","selector":"serviceaccount.name==\"demo-consul-door\" and serviceaccount.namespace==\"default\""},{"name":"terminating-gateway","role":"demo-consul-terminating-gateway-acl-role","selector":"serviceaccount.name==\"demo-consul-terminating-gateway\" and serviceaccount.namespace==\"default\""}],"host":"https://kubernetes.example","name":"demo-consul-k8s-auth-method","secret":"demo-consul-auth-method","selector":"serviceaccount.name!=default"},"tokens":[{"policy":"demo-consul-dns","rules":"node_prefix \"\" { policy = \"read\" }\nservice_prefix \"\" { policy = \"read\" }\nquery_prefix \"\" { policy = \"read\" }\n","secret":{"key":"token","name":"demo-consul-dns-acl-token"}},{"policy":"demo-consul-client","rules":"node_prefix \"\" { policy = \"write\" }\nservice_prefix \"\" { policy = \"read\" }\n","secret":{"key":"token","name":"demo-consul-client-acl-token"}},{"policy":"demo-consul-sync-k8s-sync","rules":"node_prefix \"\" { policy = \"read\" }\nservice_prefix \"\" { policy = \"write\" }\nnode \"k8s-sync\" { policy = \"write\" }\n","secret":{"key":"token","name":"demo-consul-catalog-sync-acl-token"}},{"policy":"demo-consul-connect-inject","rules":"acl = \"write\"\nmesh = \"write\"\nnode_prefix \"\" { policy = \"write\" }\nservice_prefix \"\" {\n  policy = \"write\"\n  intentions = \"write\"\n}\n","secret":{"key":"token","name":"demo-consul-connect-inject-acl-token"}}]}'
            - -log-level=info
            - -log-json=false
            - -api-timeout=5s
            - -use-tls=true
            - "-addresses=a.example,b.example"
            - -http-port=8501
            - "-tls-server-name=server.dc1.consul"
          readinessProbe: {httpGet: {path: /health/ready, port: 8080}, periodSeconds: 2}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory}}
---
# Source: tribune/templates/sync.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo-consul-sync-catalog
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: sync-catalog
spec:
  replicas: 2
  selector:
    matchLabels:
      app: consul
      release: "demo"
      component: sync-catalog
  template:
    metadata:
      labels:
        app: consul
        release: "demo"
        component: sync-catalog
      annotations:
        consul.hashicorp.com/connect-inject: "false"
        prometheus.io/path: /metrics
        prometheus.io/port: "20300"
        prometheus.io/scrape: "true"
    spec:
      # Or a Service named consul-dns would put CONSUL_DNS_PORT into the environment.
      enableServiceLinks: false
      securityContext: {"fsGroup":1000,"runAsGroup":1000,"runAsNonRoot":true,"runAsUser":100,"seccompProfile":{"type":"RuntimeDefault"}}
      serviceAccountName: demo-consul-sync-catalog
      containers:
        - name: sync-catalog
          image: "registry.example/tribune:1"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"200Mi"},"requests":{"cpu":"50m","memory":"50Mi"}}
          readinessProbe: {httpGet: {path: /health/ready, port: 8080}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: 8080}, timeoutSeconds: 10, failureThreshold: 6}
          command:
            - tribune
            - k8s
            - sync-catalog
            - "-add-k8s-namespace-suffix=true"
            - "-consul-domain=consul"
            - "-consul-k8s-tag=k8s"
            - "-enable-ingress=true"
            - "-enable-metrics=true"
            - "-k8s-default-sync=true"
            - "-k8s-write-namespace=default"
            - "-lease-name=demo-consul-sync-catalog"
            - "-loadBalancer-ips=false"
            - "-metrics-path=/metrics"
            - "-metrics-port=20300"
            - "-node-port-sync-type=ExternalFirst"
            - "-sync-clusterip-services=true"
            - "-sync-lb-services-endpoints=false"
            - "-to-consul=true"
            - "-to-k8s=false"
            - "-allow-k8s-namespace=*"
            - "-deny-k8s-namespace=kube-system"
            - "-deny-k8s-namespace=kube-public"
            - "-consul-node-name=k8s-sync"
            - -log-level=info
            - -log-json=false
            - -api-timeout=5s
            - -use-tls=true
            - "-addresses=a.example,b.example"
            - -http-port=8501
            - "-tls-server-name=server.dc1.consul"
            - -ca-cert-file=/consul/secrets/ca.crt
            - -token-file=/consul/secrets/token
          volumeMounts:
            - {name: secrets, mountPath: /consul/secrets, readOnly: true}
      volumes:
        - name: secrets
          projected:
            sources:
              - {"secret":{"items":[{"key":"ca","path":"ca.crt"}],"name":"mine"}}
              - {"secret":{"items":[{"key":"token","path":"token"}],"name":"demo-consul-catalog-sync-acl-token"}}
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
          ? object.metadata.annotations['consul.hashicorp.com/connect-inject'] : 'true') != 'false'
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
---
# Source: tribune/templates/sync.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: demo-consul-sync-catalog-cleanup
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: sync-catalog-cleanup
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    metadata:
      labels:
        app: consul
        release: "demo"
        component: sync-catalog-cleanup
      annotations:
        consul.hashicorp.com/connect-inject: "false"
    spec:
      # Or a Service named consul-dns would put CONSUL_DNS_PORT into the environment.
      enableServiceLinks: false
      securityContext: {"fsGroup":1000,"runAsGroup":1000,"runAsNonRoot":true,"runAsUser":100,"seccompProfile":{"type":"RuntimeDefault"}}
      automountServiceAccountToken: false
      restartPolicy: OnFailure
      containers:
        - name: cleanup
          image: "registry.example/tribune:1"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"200Mi"},"requests":{"cpu":"50m","memory":"50Mi"}}
          command:
            - tribune
            - k8s
            - sync-catalog
            - -purge-k8s-services-from-node
            - "-consul-node-name=k8s-sync"
            - -log-level=info
            - -log-json=false
            - -api-timeout=5s
            - -use-tls=true
            - "-addresses=a.example,b.example"
            - -http-port=8501
            - "-tls-server-name=server.dc1.consul"
            - -ca-cert-file=/consul/secrets/ca.crt
            - -token-file=/consul/secrets/token
          volumeMounts:
            - {name: secrets, mountPath: /consul/secrets, readOnly: true}
      volumes:
        - name: secrets
          projected:
            sources:
              - {"secret":{"items":[{"key":"ca","path":"ca.crt"}],"name":"mine"}}
              - {"secret":{"items":[{"key":"token","path":"token"}],"name":"demo-consul-catalog-sync-acl-token"}}

