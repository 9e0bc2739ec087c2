# These are the values that the chart honours. unbuilt.yaml says what becomes of consul-k8s's others.
# "-" inherits. Annotations, selectors, affinities and tolerations are YAML in a string, or plain YAML.

nameOverride: null
fullnameOverride: null

global:
  # The default of server.enabled and ui.enabled.
  enabled: true
  # Starts every object's name. By default <release>-consul.
  name: null
  datacenter: dc1
  domain: consul
  # Every container's, with `tribune` on its PATH. By default tribune:<the chart's appVersion>.
  image: null
  imagePullPolicy: ""
  imagePullSecrets: []
  logLevel: info
  logJSON: false
  extraLabels: {}
  recursors: []
  # How long a server has to answer before the next is tried, beyond 7 s for an election once it is in use.
  consulAPITimeout: 5s
  # Leaves user and group IDs to OpenShift.
  openshift:
    enabled: false

  # Either have a key made, in the Secret <name>-gossip-encryption-key, or name yours.
  gossipEncryption:
    autoGenerate: false
    secretName: ""
    secretKey: ""

  tls:
    enabled: false
    # Whether agents check each other's certificates.
    verify: true
    # Closes port 8500, which leaves 8501.
    httpsOnly: true
    # Clients get their certificates from the servers.
    enableAutoEncrypt: false
    serverAdditionalDNSSANs: []
    serverAdditionalIPSANs: ["::1"]
    # By default a CA is made, in the Secrets <name>-ca-cert and <name>-ca-key.
    caCert: {secretName: null, secretKey: null}
    caKey: {secretName: null, secretKey: null}

  acls:
    # Turns ACLs on, with a default of deny, and makes each component's token.
    manageSystemACLs: false
    # By default it is made, in the Secret <name>-bootstrap-acl-token under `token`.
    bootstrapToken: {secretName: null, secretKey: null}
    # The rest is for the pod that keeps keys, certificates and tokens.
    resources:
      requests: {memory: 50Mi, cpu: 50m}
      limits: {memory: 50Mi}
    tolerations: ""
    nodeSelector: null
    annotations: null

  metrics:
    # With both, agents serve /v1/agent/metrics for Prometheus, and have its annotations.
    enabled: false
    enableAgentMetrics: false
    # With `enabled`, gateways serve /metrics on port 20200, and have Prometheus's annotations.
    enableGatewayMetrics: true
    agentMetricsRetentionTime: 1m
    disableAgentHostName: false
    prefixFilter: {allowList: [], blockList: []}

server:
  enabled: "-"
  replicas: 1
  # By default, replicas.
  bootstrapExpect: null
  image: null
  logLevel: ""
  storage: 10Gi
  storageClass: null
  persistentVolumeClaimRetentionPolicy: null
  # Whether the mesh has a CA.
  connect: true
  # Your own tls.crt and tls.key, signed by global.tls.caCert.
  serverCert: {secretName: null}
  # Advertises the node's address and opens ports there, for agents outside the cluster.
  exposeGossipAndRPCPorts: false
  ports:
    serflan: {port: 8301}
  # A Service of this type, for the servers' HTTP, gossip, RPC and gRPC ports.
  exposeService:
    enabled: "-"
    type: LoadBalancer
    nodePort: {http: null, https: null, serf: null, rpc: null, grpc: null}
    annotations: null
  service: {annotations: null}
  serviceAccount: {annotations: null}
  # Servers below this ordinal are not upgraded.
  updatePartition: 0
  # By default one server may be away at a time, and none of fewer than three.
  disruptionBudget: {enabled: true, maxUnavailable: null}
  resources:
    requests: {memory: 200Mi, cpu: 100m}
    limits: {memory: 200Mi}
  securityContext: {runAsNonRoot: true, runAsUser: 100, runAsGroup: 1000, fsGroup: 1000}
  containerSecurityContext: {server: null}
  # Agent configuration, as JSON. HOST_IP, POD_IP and HOSTNAME are replaced in it.
  extraConfig: "{}"
  # Each has a type (secret or configMap), a name and optionally items, and is mounted at
  # /consul/userconfig/<name>. With `load: true` the agent reads it as configuration.
  extraVolumes: []
  extraContainers: []
  extraEnvironmentVars: {}
  extraLabels: null
  annotations: null
  # One server to a node. Set it to null to put several on one.
  affinity: |
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {app: {{ include "consul.name" . }}, release: "{{ .Release.Name }}", component: server}
  tolerations: ""
  topologySpreadConstraints: ""
  nodeSelector: null
  priorityClassName: ""

# Servers that are elsewhere: tribune's, or for catalog sync alone Consul's. It needs server.enabled: false.
externalServers:
  enabled: false
  # Each is tried. The only item may be "exec=<command that prints addresses>".
  hosts: []
  # The HTTP port, with or without TLS.
  httpsPort: 8501
  grpcPort: 8502
  # Where they reach this cluster's API, to check pods' logins.
  k8sAuthMethodHost: null
  tlsServerName: null
  useSystemRoots: false

client:
  enabled: false
  image: null
  logLevel: ""
  # By default, the chart's servers.
  join: null
  # Opens port 8502 on the node. The HTTP port always is.
  grpc: true
  # Advertises the node's address and opens port 8301 there, for agents outside the cluster.
  exposeGossipPorts: false
  hostNetwork: false
  dnsPolicy: null
  dataDirectoryHostPath: null
  nodeMeta: {pod-name: "${HOSTNAME}", host-ip: "${HOST_IP}"}
  updateStrategy: null
  livenessProbe: {}
  readinessProbe: {}
  serviceAccount: {annotations: null}
  resources:
    requests: {memory: 100Mi, cpu: 100m}
    limits: {memory: 100Mi}
  securityContext: {runAsNonRoot: true, runAsUser: 100, runAsGroup: 1000, fsGroup: 1000}
  containerSecurityContext: {client: null}
  extraConfig: "{}"
  extraVolumes: []
  extraContainers: []
  extraEnvironmentVars: {}
  extraLabels: null
  annotations: null
  affinity: null
  tolerations: ""
  nodeSelector: null
  priorityClassName: ""

# The Service <name>-dns. "-" follows connectInject.transparentProxy.defaultEnabled, which is true.
dns:
  enabled: "-"
  # Whether transparent pods resolve global.domain through their sidecars.
  enableRedirection: "-"
  type: ClusterIP
  clusterIP: null
  annotations: null
  additionalSpec: null

# The servers' web UI, and the Service <name>-ui, which leads to it and to their HTTP API.
ui:
  enabled: "-"
  service:
    enabled: true
    type: null
    port: {http: 80, https: 443}
    nodePort: {http: null, https: null}
    annotations: null
    additionalSpec: null
  ingress:
    enabled: false
    ingressClassName: ""
    pathType: Prefix
    # Each has a host and optionally paths.
    hosts: []
    tls: []
    annotations: null

syncCatalog:
  enabled: false
  # One syncs, and the others stand by.
  replicas: 1
  image: null
  logLevel: ""
  toConsul: true
  toK8S: true
  # For a Service with no consul.hashicorp.com/service-sync annotation.
  default: true
  k8sAllowNamespaces: ["*"]
  k8sDenyNamespaces: [kube-system, kube-public]
  k8sSourceNamespace: null
  # A name in the catalog is <consulPrefix><service>-<namespace>, and one in Kubernetes <k8sPrefix><service>.
  consulPrefix: null
  addK8SNamespaceSuffix: true
  k8sPrefix: null
  # The sync owns the instances on this node that have this tag (k8s). Each cluster needs its own node.
  consulNodeName: k8s-sync
  k8sTag: null
  syncClusterIPServices: true
  syncLoadBalancerEndpoints: false
  # Or ExternalOnly, or InternalOnly.
  nodePortSyncType: ExternalFirst
  ingress: {enabled: false, loadBalancerIPs: false}
  # Removes that node after an upgrade that turns sync off, and from external servers after an uninstall.
  cleanupNodeOnRemoval: false
  # Your own token, where ACLs are not managed.
  aclSyncToken: {secretName: null, secretKey: null}
  metrics: {enabled: false, port: null, path: null}
  serviceAccount: {annotations: null}
  resources:
    requests: {memory: 50Mi, cpu: 50m}
    limits: {memory: 200Mi}
  extraLabels: null
  annotations: null
  affinity: null
  tolerations: null
  nodeSelector: null
  priorityClassName: ""

# Puts pods into the mesh, and syncs custom resources. A pod's annotations override each default.
connectInject:
  enabled: true
  # All admit pods, and one registers them.
  replicas: 1
  image: null
  logLevel: ""
  # For a pod with no consul.hashicorp.com/connect-inject annotation.
  default: false
  k8sAllowNamespaces: ["*"]
  k8sDenyNamespaces: []
  # While the injector is down, Fail keeps mesh pods from being made, and Ignore leaves them outside the mesh.
  failurePolicy: Fail
  namespaceSelector: |
    matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, local-path-storage, openebs, gmp-system, gke-managed-cim]}
      - {key: openshift.io/cluster-monitoring, operator: DoesNotExist}
  # Which ServiceAccounts get the identity of the service that has their name.
  aclBindingRuleSelector: serviceaccount.name!=default
  # Your own auth method for pods, and token for the injector.
  overrideAuthMethodName: ""
  aclInjectToken: {secretName: null, secretKey: null}
  # Of the catalog's nodes.
  consulNode: {meta: null}
  transparentProxy: {defaultEnabled: true, defaultOverwriteProbes: true}
  # Redirects pods' traffic from the node, so that they need no privilege.
  cni:
    enabled: false
    cniBinDir: /opt/cni/bin
    cniNetDir: /etc/cni/net.d
    logLevel: null
    securityContext: {runAsNonRoot: false, runAsUser: 0, runAsGroup: 0}
    resources:
      requests: {memory: 75Mi, cpu: 75m}
      limits: {memory: 100Mi}
  metrics:
    # "-" follows global.metrics.enabled.
    defaultEnabled: "-"
    defaultEnableMerging: false
    defaultMergedMetricsPort: 20100
    defaultPrometheusScrapePort: 20200
    defaultPrometheusScrapePath: /metrics
  envoyExtraArgs: null
  sidecarProxy:
    # Or builtin, which is far smaller and works at layer 4.
    type: envoy
    concurrency: 2
    resources:
      requests: {memory: null, cpu: null}
      limits: {memory: null, cpu: null}
    lifecycle:
      defaultEnabled: true
      defaultShutdownGracePeriodSeconds: 30
      defaultGracefulPort: 20600
      defaultGracefulShutdownPath: /graceful_shutdown
      defaultGracefulStartupPath: /graceful_startup
    defaultStartupFailureSeconds: 0
    defaultLivenessFailureSeconds: 0
  # The sidecar's startup probe. By default it is made each second, for two minutes.
  dataplaneAsSidecarInitContainer:
    initialProbeCheckDelaySeconds: null
    probeCheckPeriodSeconds: null
    probeCheckFailureThreshold: null
    probeCheckTimeoutSeconds: null
  initContainer:
    resources:
      requests: {memory: 25Mi, cpu: 50m}
      limits: {memory: 150Mi, cpu: null}
  apiGateway:
    # Defines those of the Gateway API's kinds that the cluster lacks.
    manageExternalCRDs: true
    # For the GatewayClass consul, and any other of this controller's that names no GatewayClassConfig.
    managedGatewayClass:
      serviceType: LoadBalancer
      deployment: {defaultInstances: 1, minInstances: 1, maxInstances: 1}
      resources:
        requests: {memory: 100Mi, cpu: 100m}
        limits: {memory: 100Mi}
      nodeSelector: null
      tolerations: null
      # As `service: {annotations: [KEY]}`: those of a Gateway that its Service gets too.
      copyAnnotations: {service: null}
      # Added to a listener's port below 1024, within the pod.
      mapPrivilegedContainerPorts: 0
      # "-" follows global.metrics.
      metrics: {enabled: "-", port: null, path: null}
  # The rest is for the injector's own pods. By default one may be away at a time.
  disruptionBudget: {enabled: true, maxUnavailable: null, minAvailable: null}
  serviceAccount: {annotations: null}
  resources:
    requests: {memory: 200Mi, cpu: 50m}
    limits: {memory: 200Mi}
  extraLabels: null
  annotations: null
  affinity: null
  tolerations: null
  nodeSelector: null
  priorityClassName: ""

# Their IngressGateway resources say what they listen for.
ingressGateways:
  enabled: false
  logLevel: ""
  # Each may have any of the defaults as its own.
  gateways:
    - name: ingress-gateway
  defaults:
    replicas: 1
    service:
      type: ClusterIP
      ports: [{port: 8080, nodePort: null}, {port: 8443, nodePort: null}]
      annotations: null
      additionalSpec: null
    serviceAccount: {annotations: null}
    resources:
      requests: {memory: 100Mi, cpu: 100m}
      limits: {memory: 100Mi}
    terminationGracePeriodSeconds: 10
    annotations: null
    affinity: null
    tolerations: null
    topologySpreadConstraints: null
    nodeSelector: null
    priorityClassName: ""

# Their TerminatingGateway resources say which services they stand for.
terminatingGateways:
  enabled: false
  logLevel: ""
  gateways:
    - name: terminating-gateway
  defaults:
    replicas: 1
    # For certificates. Each is at /consul/userconfig/NAME.
    extraVolumes: []
    serviceAccount: {annotations: null}
    resources:
      requests: {memory: 100Mi, cpu: 100m}
      limits: {memory: 100Mi}
    annotations: null
    affinity: null
    tolerations: null
    topologySpreadConstraints: null
    nodeSelector: null
    priorityClassName: ""
