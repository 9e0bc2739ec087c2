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
      "server": true
    }
  extra.json: |-
    {}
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
        consul.hashicorp.com/config-checksum: c5ba5add1f16a2a21767cd937743c5d7546849c40521124e2ef85d5c2f1f2441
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
