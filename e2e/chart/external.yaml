# Clients, sync and the mesh for servers that are elsewhere, with the user's own Secrets.
global:
  enabled: false
  image: registry.example/tribune:1
  gossipEncryption: {secretName: mine, secretKey: gossip}
  tls:
    enabled: true
    caCert: {secretName: mine, secretKey: ca}
    caKey: {secretName: mine, secretKey: ca-key}
  acls:
    manageSystemACLs: true
    bootstrapToken: {secretName: mine, secretKey: token}
  metrics: {enabled: true, enableAgentMetrics: true}
externalServers:
  enabled: true
  hosts: [a.example, b.example]
  tlsServerName: server.dc1.consul
  k8sAuthMethodHost: https://kubernetes.example
connectInject:
  default: true
  replicas: 2
  cni: {enabled: true}
  apiGateway:
    managedGatewayClass:
      copyAnnotations: {service: {annotations: "- external-dns.alpha.kubernetes.io/hostname\n"}}
      tolerations: [{operator: Exists}]
  consulNode: {meta: {rack: 1}}
  envoyExtraArgs: --service-zone 'a $(B)'
  sidecarProxy:
    resources: {limits: {cpu: 1, memory: 64Mi}}
client:
  enabled: true
  join: [a.example]
  nodeMeta: {rack: 1}
  extraConfig: '{"telemetry": {"statsd_address": "HOST_IP:8125"}}'
  extraVolumes: [{type: configMap, name: more, load: true}]
  tolerations: |
    - operator: Exists
syncCatalog:
  enabled: true
  replicas: 2
  toK8S: false
  cleanupNodeOnRemoval: true
  ingress: {enabled: true}
  metrics: {enabled: true}
ingressGateways:
  enabled: true
  defaults:
    annotations: |
      team: edge
  gateways:
    - name: door
      replicas: 2
      annotations: {shift: night}
      service: {type: LoadBalancer, ports: [{port: 443, nodePort: 30443}]}
terminatingGateways:
  enabled: true
  defaults:
    extraVolumes: [{type: secret, name: bank}]
