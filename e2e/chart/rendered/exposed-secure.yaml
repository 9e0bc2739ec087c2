---
# Source: tribune/templates/inject.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: consul-connect-injector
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
  name: consul-server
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
# Source: tribune/templates/client.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: consul-client
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: client
---
# Source: tribune/templates/inject.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: consul-connect-injector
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
  name: consul-server
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: server
---
# Source: tribune/templates/setup.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: consul-setup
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
  name: consul-auth-method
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
  name: consul-sync-catalog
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
  name: consul-auth-method
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: auth-method
  annotations:
    kubernetes.io/service-account.name: consul-auth-method

---
# Source: tribune/templates/client.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: consul-client-config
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
      "advertise_addr": "${HOST_IP}",
      "auto_encrypt": {
        "ip_san": [
          "${HOST_IP}",
          "${POD_IP}"
        ],
        "tls": true
      },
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
        "pod-name": "${HOSTNAME}"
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
        "consul-server.default.svc:9301"
      ],
      "tls": {
        "defaults": {
          "ca_file": "/consul/tls/ca.crt"
        },
        "grpc": {
          "use_auto_cert": true
        },
        "internal_rpc": {
          "verify_incoming": false,
          "verify_server_hostname": true
        }
      }
    }
  extra.json: |-
    {}
---
# Source: tribune/templates/server.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: consul-server-config
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: server
data:
  chart.json: |-
    {
      "acl": {
        "default_policy": "deny",
        "enable_token_persistence": true,
        "enabled": true,
        "tokens": {
          "agent": "${TRIBUNE_AGENT_TOKEN}",
          "dns": "${TRIBUNE_DNS_TOKEN}",
          "initial_management": "${TRIBUNE_AGENT_TOKEN}"
        }
      },
      "advertise_addr": "${HOST_IP}",
      "auto_encrypt": {
        "allow_tls": true
      },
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
      "encrypt": "${TRIBUNE_GOSSIP_KEY}",
      "log_json": false,
      "log_level": "info",
      "ports": {
        "grpc": -1,
        "grpc_tls": 8502,
        "http": -1,
        "https": 8501,
        "serf_lan": 9301
      },
      "recursors": [],
      "retry_interval": "5s",
      "retry_join": [
        "consul-server.default.svc:9301"
      ],
      "server": true,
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
          "verify_incoming": true,
          "verify_server_hostname": true
        }
      },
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
  name: consul-connect-injector-default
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
  - {"apiGroups":["admissionregistration.k8s.io"],"resourceNames":["consul-connect-injector"],"resources":["mutatingwebhookconfigurations","validatingwebhookconfigurations"],"verbs":["get","update"]}
---
# Source: tribune/templates/setup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: consul-auth-method-default
rules:
  - {"apiGroups":["authentication.k8s.io"],"resources":["tokenreviews"],"verbs":["create"]}
  - {"apiGroups":[""],"resources":["serviceaccounts"],"verbs":["get"]}
---
# Source: tribune/templates/sync.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: consul-sync-catalog-default
rules:
  - {"apiGroups":[""],"resources":["services","nodes"],"verbs":["list","watch"]}
  - {"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"],"verbs":["list","watch"]}
  - {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["create"]}
---
# Source: tribune/templates/inject.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: consul-connect-injector-default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: consul-connect-injector-default}
subjects:
  - {kind: ServiceAccount, name: consul-connect-injector, namespace: default}
---
# Source: tribune/templates/setup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: consul-auth-method-default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: consul-auth-method-default}
subjects:
  - {kind: ServiceAccount, name: consul-auth-method, namespace: default}
---
# Source: tribune/templates/sync.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: consul-sync-catalog-default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: consul-sync-catalog-default}
subjects:
  - {kind: ServiceAccount, name: consul-sync-catalog, namespace: default}
---
# Source: tribune/templates/inject.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: consul-connect-injector
  namespace: default
rules:
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
  - {"apiGroups":["coordination.k8s.io"],"resourceNames":["consul-controller-lock"],"resources":["leases"],"verbs":["get","update"]}
  - {"apiGroups":[""],"resources":["secrets"],"verbs":["create"]}
  - {"apiGroups":[""],"resourceNames":["consul-connect-inject-webhook-cert"],"resources":["secrets"],"verbs":["get","update"]}
---
# Source: tribune/templates/setup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: consul-setup
  namespace: default
rules:
  - {"apiGroups":[""],"resources":["secrets"],"verbs":["create"]}
  - {"apiGroups":[""],"resourceNames":["consul-gossip-encryption-key","consul-ca-cert","consul-ca-key","consul-server-cert","consul-bootstrap-acl-token","consul-dns-acl-token","consul-client-acl-token","consul-catalog-sync-acl-token","consul-connect-inject-acl-token","consul-auth-method"],"resources":["secrets"],"verbs":["get"]}
  - {"apiGroups":[""],"resourceNames":["consul-gossip-encryption-key","consul-ca-cert","consul-ca-key","consul-server-cert","consul-bootstrap-acl-token","consul-dns-acl-token","consul-client-acl-token","consul-catalog-sync-acl-token","consul-connect-inject-acl-token"],"resources":["secrets"],"verbs":["update"]}
---
# Source: tribune/templates/sync.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: consul-sync-catalog
  namespace: default
rules:
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
  - {"apiGroups":["coordination.k8s.io"],"resourceNames":["consul-sync-catalog"],"resources":["leases"],"verbs":["get","update"]}
  - {"apiGroups":[""],"resources":["services"],"verbs":["list","watch","create","patch","delete"]}
---
# Source: tribune/templates/inject.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: consul-connect-injector
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: consul-connect-injector}
subjects:
  - {kind: ServiceAccount, name: consul-connect-injector, namespace: default}
---
# Source: tribune/templates/setup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: consul-setup
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: consul-setup}
subjects:
  - {kind: ServiceAccount, name: consul-setup, namespace: default}
---
# Source: tribune/templates/sync.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: consul-sync-catalog
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: consul-sync-catalog}
subjects:
  - {kind: ServiceAccount, name: consul-sync-catalog, namespace: default}
---
# Source: tribune/templates/inject.yaml
apiVersion: v1
kind: Service
metadata:
  name: consul-connect-injector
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
  name: consul-server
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
    - {name: https, port: 8501, protocol: TCP}
    - {name: serflan-tcp, port: 9301, protocol: TCP}
    - {name: serflan-udp, port: 9301, protocol: UDP}
    - {name: server, port: 8300, protocol: TCP}
---
# Source: tribune/templates/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: consul-dns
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
  name: consul-ui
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
    - {name: https, port: 443, targetPort: 8501}

---
# Source: tribune/templates/client.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: consul-client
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
        consul.hashicorp.com/config-checksum: 6aaccb60339778d3b55ac1f422b6e6a5013ecdccfa091c16a8766ab63a6c6484
        consul.hashicorp.com/connect-inject: "false"
    spec:
      # Or a Service named consul-dns would put CONSUL_DNS_PORT into the environment.
      enableServiceLinks: false
      securityContext: {"fsGroup":1000,"runAsGroup":1000,"runAsNonRoot":true,"runAsUser":100,"seccompProfile":{"type":"RuntimeDefault"}}
      serviceAccountName: consul-client
      automountServiceAccountToken: false
      dnsPolicy: ClusterFirst
      initContainers:
        - name: config
          image: "tribune:0.1.0"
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
            - {name: TRIBUNE_AGENT_TOKEN, valueFrom: {secretKeyRef: {"key":"token","name":"consul-client-acl-token"}}}
            - {name: TRIBUNE_DNS_TOKEN, valueFrom: {secretKeyRef: {"key":"token","name":"consul-dns-acl-token"}}}
            - {name: TRIBUNE_GOSSIP_KEY, valueFrom: {secretKeyRef: {"key":"key","name":"consul-gossip-encryption-key"}}}
          volumeMounts:
            - {name: template, mountPath: /consul/template}
            - {name: config, mountPath: /consul/config}
      containers:
        - name: consul
          image: "tribune:0.1.0"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"100Mi"},"requests":{"cpu":"100m","memory":"100Mi"}}
          command:
            - tribune
            - agent
            - -config-dir=/consul/config
          env:
            - {name: CONSUL_HTTP_ADDR, value: "https://127.0.0.1:8501"}
            - {name: CONSUL_CACERT, value: /consul/tls/ca.crt}
          ports:
            - {name: dns-tcp, containerPort: 8600, protocol: TCP}
            - {name: dns-udp, containerPort: 8600, protocol: UDP}
            - {name: grpc, containerPort: 8502, protocol: TCP, hostPort: 8502}
            - {name: https, containerPort: 8501, protocol: TCP, hostPort: 8501}
            - {name: serflan-tcp, containerPort: 8301, protocol: TCP, hostPort: 8301}
            - {name: serflan-udp, containerPort: 8301, protocol: UDP, hostPort: 8301}
          readinessProbe: {"httpGet":{"path":"/v1/health/node/-","port":8501,"scheme":"HTTPS"},"periodSeconds":3,"timeoutSeconds":10}
          volumeMounts:
            - {name: data, mountPath: /consul/data}
            - {name: config, mountPath: /consul/config, readOnly: true}
            - {name: tls, mountPath: /consul/tls, readOnly: true}
      volumes:
        - {name: template, configMap: {name: consul-client-config}}
        - {name: config, emptyDir: {medium: Memory}}
        - {name: data, emptyDir: {}}
        - name: tls
          projected:
            sources:
              - {"secret":{"items":[{"key":"tls.crt","path":"ca.crt"}],"name":"consul-ca-cert"}}

---
# Source: tribune/templates/inject.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: consul-connect-injector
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
      serviceAccountName: consul-connect-injector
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
            - '-settings={"allowedNamespaces":["*"],"authMethod":"consul-k8s-auth-method","certificateSecret":"consul-connect-inject-webhook-cert","datacenter":"dc1","defaults":{"connect-inject":"false","consul-dns":"true","consul-envoy-proxy-concurrency":"2","enable-metrics":"false","enable-metrics-merging":"false","enable-sidecar-proxy-lifecycle":"true","merged-metrics-port":"20100","prometheus-scrape-path":"/metrics","prometheus-scrape-port":"20200","sidecar-proxy-lifecycle-graceful-port":"20600","sidecar-proxy-lifecycle-graceful-shutdown-path":"/graceful_shutdown","sidecar-proxy-lifecycle-graceful-startup-path":"/graceful_startup","sidecar-proxy-lifecycle-shutdown-grace-period-seconds":"30","sidecar-proxy-liveness-failure-seconds":"0","sidecar-proxy-startup-failure-seconds":"0","sidecar-proxy-type":"envoy","transparent-proxy":"true","transparent-proxy-overwrite-probes":"true"},"definesGatewayApi":true,"deniedNamespaces":[],"domain":"consul","gatewayClass":{"deployment":{"defaultInstances":1,"maxInstances":1,"minInstances":1,"resources":{"limits":{"memory":"100Mi"},"requests":{"cpu":"100m","memory":"100Mi"}}},"mapPrivilegedContainerPorts":0,"metrics":{"enabled":false,"path":null,"port":null},"nodeSelector":{},"serviceType":"LoadBalancer"},"image":"tribune:0.1.0","imagePullPolicy":null,"imagePullSecrets":[],"initResources":{"limits":{"memory":"150Mi"},"requests":{"cpu":"50m","memory":"25Mi"}},"lease":"consul-controller-lock","namespace":"default","nodeMeta":{},"podFlags":["-log-level=info","-log-json=false","-api-timeout=5s","-use-tls=true","-addresses=consul-server.default.svc","-http-port=8501","-tls-server-name=server.dc1.consul","-grpc-port=8502"],"service":"consul-connect-injector","terminatingRoles":{},"usesCni":false,"webhook":"consul-connect-injector"}'
            - -log-level=info
            - -log-json=false
            - -api-timeout=5s
            - -use-tls=true
            - -addresses=consul-server.default.svc
            - -http-port=8501
            - -tls-server-name=server.dc1.consul
            - -ca-cert-file=/consul/secrets/ca.crt
            - -token-file=/consul/secrets/token
          volumeMounts:
            - {name: secrets, mountPath: /consul/secrets, readOnly: true}
      volumes:
        - name: secrets
          projected:
            sources:
              - {"secret":{"items":[{"key":"tls.crt","path":"ca.crt"}],"name":"consul-ca-cert"}}
              - {"secret":{"items":[{"key":"token","path":"token"}],"name":"consul-connect-inject-acl-token"}}
---
# Source: tribune/templates/setup.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: consul-setup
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
      serviceAccountName: consul-setup
      containers:
        - name: setup
          image: "tribune:0.1.0"
          securityContext: {"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"readOnlyRootFilesystem":true}
          resources: {"limits":{"memory":"50Mi"},"requests":{"cpu":"50m","memory":"50Mi"}}
          command:
            - tribune
            - k8s
            - setup
            - '-plan={"bootstrapToken":{"key":"token","name":"consul-bootstrap-acl-token"},"ca":{"certificate":{"key":"tls.crt","name":"consul-ca-cert"},"generate":true,"key":{"key":"tls.key","name":"consul-ca-key"}},"certificates":[{"addresses":["::1"],"isServer":true,"names":["*.server.dc1.consul","consul-server","consul-server.default","*.consul-server.default","consul-server.default.svc","*.consul-server.default.svc"],"secret":"consul-server-cert"}],"datacenter":"dc1","domain":"consul","gossipKey":{"key":"key","name":"consul-gossip-encryption-key"},"login":{"gateways":[],"host":"https://kubernetes.default.svc","name":"consul-k8s-auth-method","secret":"consul-auth-method","selector":"serviceaccount.name!=default"},"tokens":[{"policy":"consul-dns","rules":"node_prefix \"\" { policy = \"read\" }\nservice_prefix \"\" { policy = \"read\" }\nquery_prefix \"\" { policy = \"read\" }\n","secret":{"key":"token","name":"consul-dns-acl-token"}},{"policy":"consul-client","rules":"node_prefix \"\" { policy = \"write\" }\nservice_prefix \"\" { policy = \"read\" }\n","secret":{"key":"token","name":"consul-client-acl-token"}},{"policy":"consul-sync-k8s-sync","rules":"node_prefix \"\" { policy = \"read\" }\nservice_prefix \"\" { policy = \"write\" }\nnode \"k8s-sync\" { policy = \"write\" }\n","secret":{"key":"token","name":"consul-catalog-sync-acl-token"}},{"policy":"consul-connect-inject","rules":"acl = \"write\"\nmesh = \"write\"\nnode_prefix \"\" { policy = \"write\" }\nservice_prefix \"\" {\n  policy = \"write\"\n  intentions = \"write\"\n}\n","secret":{"key":"token","name":"consul-connect-inject-acl-token"}}]}'
            - -log-level=info
            - -log-json=false
            - -api-timeout=5s
            - -use-tls=true
            - -addresses=consul-server.default.svc
            - -http-port=8501
            - -tls-server-name=server.dc1.consul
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
  name: consul-sync-catalog
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: sync-catalog
spec:
  replicas: 1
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
    spec:
      # Or a Service named consul-dns would put CONSUL_DNS_PORT into the environment.
      enableServiceLinks: false
      securityContext: {"fsGroup":1000,"runAsGroup":1000,"runAsNonRoot":true,"runAsUser":100,"seccompProfile":{"type":"RuntimeDefault"}}
      serviceAccountName: consul-sync-catalog
      containers:
        - name: sync-catalog
          image: "tribune:0.1.0"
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
            - "-enable-ingress=false"
            - "-enable-metrics=false"
            - "-k8s-default-sync=true"
            - "-k8s-write-namespace=default"
            - "-lease-name=consul-sync-catalog"
            - "-loadBalancer-ips=false"
            - "-metrics-path=/metrics"
            - "-metrics-port=20300"
            - "-node-port-sync-type=ExternalFirst"
            - "-sync-clusterip-services=true"
            - "-sync-lb-services-endpoints=false"
            - "-to-consul=true"
            - "-to-k8s=true"
            - "-allow-k8s-namespace=*"
            - "-deny-k8s-namespace=kube-system"
            - "-deny-k8s-namespace=kube-public"
            - "-consul-node-name=k8s-sync"
            - -log-level=info
            - -log-json=false
            - -api-timeout=5s
            - -use-tls=true
            - -addresses=consul-server.default.svc
            - -http-port=8501
            - -tls-server-name=server.dc1.consul
            - -ca-cert-file=/consul/secrets/ca.crt
            - -token-file=/consul/secrets/token
          volumeMounts:
            - {name: secrets, mountPath: /consul/secrets, readOnly: true}
      volumes:
        - name: secrets
          projected:
            sources:
              - {"secret":{"items":[{"key":"tls.crt","path":"ca.crt"}],"name":"consul-ca-cert"}}
              - {"secret":{"items":[{"key":"token","path":"token"}],"name":"consul-catalog-sync-acl-token"}}

---
# Source: tribune/templates/server.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: consul-server
  namespace: default
  labels:
    app: consul
    release: "demo"
    component: server
spec:
  serviceName: consul-server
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
        consul.hashicorp.com/auto-join-port: "9301"
        consul.hashicorp.com/config-checksum: f41bee194e5afc356ee78d87d6a1655b7d6adad79c1dae836ea40c953b4fc8ce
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
      serviceAccountName: consul-server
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
            - TRIBUNE_AGENT_TOKEN
            - TRIBUNE_DNS_TOKEN
            - TRIBUNE_GOSSIP_KEY
            - TRIBUNE_NODE
          env:
            - {name: HOSTNAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: TRIBUNE_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: TRIBUNE_AGENT_TOKEN, valueFrom: {secretKeyRef: {"key":"token","name":"consul-bootstrap-acl-token"}}}
            - {name: TRIBUNE_DNS_TOKEN, valueFrom: {secretKeyRef: {"key":"token","name":"consul-dns-acl-token"}}}
            - {name: TRIBUNE_GOSSIP_KEY, valueFrom: {secretKeyRef: {"key":"key","name":"consul-gossip-encryption-key"}}}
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
            - {name: CONSUL_HTTP_ADDR, value: "https://127.0.0.1:8501"}
            - {name: CONSUL_CACERT, value: /consul/tls/ca.crt}
          ports:
            - {name: dns-tcp, containerPort: 8600, protocol: TCP}
            - {name: dns-udp, containerPort: 8600, protocol: UDP}
            - {name: grpc, containerPort: 8502, protocol: TCP}
            - {name: https, containerPort: 8501, protocol: TCP}
            - {name: serflan-tcp, containerPort: 9301, protocol: TCP, hostPort: 9301}
            - {name: serflan-udp, containerPort: 9301, protocol: UDP, hostPort: 9301}
            - {name: server, containerPort: 8300, protocol: TCP, hostPort: 8300}
          readinessProbe: {"httpGet":{"path":"/v1/health/node/-","port":8501,"scheme":"HTTPS"},"periodSeconds":3,"timeoutSeconds":10}
          volumeMounts:
            - {name: data, mountPath: /consul/data}
            - {name: config, mountPath: /consul/config, readOnly: true}
            - {name: tls, mountPath: /consul/tls, readOnly: true}
      volumes:
        - {name: template, configMap: {name: consul-server-config}}
        - {name: config, emptyDir: {medium: Memory}}
        - name: tls
          projected:
            sources:
              - {"secret":{"items":[{"key":"tls.crt","path":"ca.crt"}],"name":"consul-ca-cert"}}
              - {"secret":{"items":[{"key":"tls.crt","path":"tls.crt"}],"name":"consul-server-cert"}}
              - {"secret":{"items":[{"key":"tls.key","path":"tls.key"}],"name":"consul-server-cert"}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
---
# Source: tribune/templates/inject.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: consul-connect-injector}
webhooks:
  - name: pods.consul.hashicorp.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: consul-connect-injector, namespace: default, path: /mutate}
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
metadata: {name: consul-connect-injector}
webhooks:
  - name: resources.consul.hashicorp.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: consul-connect-injector, namespace: default, path: /validate}
    failurePolicy: Fail
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [consul.hashicorp.com], apiVersions: ["*"], resources: ["*"]}
