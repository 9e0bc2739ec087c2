# consul-k8s's values that the chart does not honour. One that is empty, false or "-", or has the value
# that is given here, asks for nothing.

# Relying on one of these to guard access or route traffic would fail silently, so the install stops.
refused:
  - fix: tribune has no federation or peering; remove it
    values:
      global.federation.enabled:
      global.federation.createFederationSecret:
      global.peering.enabled:
      global.acls.createReplicationToken:
      global.acls.replicationToken.secretName:
      meshGateway.enabled:
  - fix: that is a feature of Consul Enterprise; remove it
    values:
      global.adminPartitions.enabled:
      global.enableConsulNamespaces:
      global.acls.partitionToken.secretName:
      server.snapshotAgent.enabled:
  - fix: the chart keeps its secrets in Kubernetes; name them with secretName and secretKey
    values:
      global.secretsBackend.vault.enabled:
  - fix: the chart has no gateways yet; remove it
    values:
      ingressGateways.enabled:
      terminatingGateways.enabled:
  - fix: the chart puts no pod into the mesh yet; remove it
    values:
      connectInject.default:
      connectInject.cni.enabled:
  - fix: the chart has no DNS proxy; use the Service that dns.enabled makes
    values:
      dns.proxy.enabled:
  - fix: agents have one address, of the cluster's first family; remove it
    values:
      global.dualStack.enabled:
  - fix: Kubernetes no longer has them, and the pods meet the restricted standard; remove it
    values:
      global.enablePodSecurityPolicies:
  - fix: put an `audit` block in server.extraConfig
    values:
      server.auditLogs.enabled:
  - fix: the port is set by server.ports.serflan.port
    values:
      server.serflan:

warned:
  - reason: the chart puts no pod into the mesh yet, so connect-inject annotations do nothing
    values:
      connectInject.enabled:
      dns.enableRedirection:
  - reason: consul-k8s has dropped it too
    values:
      controller.enabled:
      apiGateway.enabled:
      global.imageEnvoy:
      global.consulSidecarContainer:
      global.lifecycleSidecarContainer:
      global.cloud.enabled:
      client.snapshotAgent.enabled:
      server.disableFsGroupSecurityContext:
      server.enterpriseLicense.secretName:
  - reason: every container runs global.image
    values:
      global.imageK8S:
      global.imageConsulDataplane:
  - reason: changes are written at once
    values:
      syncCatalog.consulWriteInterval:
  - reason: the servers are reached over HTTP alone, with tokens from Secrets
    values:
      externalServers.grpcPort: 8502
      externalServers.k8sAuthMethodHost:
      externalServers.skipServerWatch:
      client.aclInit.startupStagger.enabled:
  - reason: one pod keeps keys, certificates and tokens; see global.acls
    values:
      global.gossipEncryption.logLevel:
      global.tls.logLevel:
      global.tls.annotations:
      global.acls.logLevel:
      global.argocd.enabled:
      global.podSecurityContext.enabled:
      server.containerSecurityContext.aclInit:
      server.containerSecurityContext.tlsInit:
      client.containerSecurityContext.aclInit:
      client.containerSecurityContext.tlsInit:
  - reason: tribune needs no licence
    values:
      global.enterpriseLicense.secretName:
  - reason: tribune does not have that
    values:
      global.experiments:
      global.trustedCAs:
      global.generateManifests:
      global.metrics.enableHostMetrics:
      global.metrics.enableTelemetryCollector:
      global.metrics.datadog.enabled:
      server.enableAgentDebug:
      server.limits.requestLimits.mode: disabled
      ui.metrics.enabled:
      ui.dashboardURLTemplates.service:
      prometheus.enabled:
      telemetryCollector.enabled:

# These only qualify one of the above.
ignored:
  - global.crds
  - global.installK8sNetworkingCRDs
  - global.generateManifestsStorage
  - global.generateManifestsStorageClassName
  - global.metrics.enableGatewayMetrics
  - global.openshift.crds
  - global.openshift.isOcpGreaterthan4_18
  - global.openshift.upgradeTo419From418
  - syncCatalog.consulNamespaces
  - tests
  - webhookCertManager
