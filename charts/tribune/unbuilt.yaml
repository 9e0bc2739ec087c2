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
  - fix: the plugin joins the node's own chain of plugins, and not Multus's; remove it
    values:
      connectInject.cni.multus:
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
  - reason: the plugin's pods are in the release's namespace, and are replaced one at a time
    values:
      connectInject.cni.namespace:
      connectInject.cni.updateStrategy:
  - reason: the injector has one token, aclInjectToken
    values:
      connectInject.globalConfigACLToken.secretName:
  - reason: manageExternalCRDs defines TCPRoute, and leaves alone the kinds that are defined already
    values:
      connectInject.apiGateway.manageNonStandardCRDs:
  - reason: a Gateway's account has the annotations of its spec.infrastructure
    values:
      connectInject.apiGateway.serviceAccount.annotations:
  - reason: a Gateway's Deployment may be scaled between minInstances and maxInstances
    values:
      connectInject.apiGateway.managedGatewayClass.scaling.enabled:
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
      connectInject.imageConsul:
  - reason: changes are written at once
    values:
      syncCatalog.consulWriteInterval:
  - reason: the servers are found by their addresses, and tokens come from Secrets
    values:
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

# These only qualify one of the above, or ask for what happens anyway.
ignored:

  - connectInject.apiGateway.managedGatewayClass.openshiftSCCName
  - connectInject.apiGateway.managedGatewayClass.resourceJob
  - connectInject.cni.autorotateToken
  - connectInject.cni.resourceQuota
  - connectInject.cni.tokenExpiration
  - connectInject.consulNamespaces
  - connectInject.dataplaneAsSidecarInitContainer.defaultEnabled
  - connectInject.sidecarProxy.lifecycle.defaultEnableShutdownDrainListeners
  - connectInject.sidecarProxy.lifecycle.defaultStartupGracePeriodSeconds
  - global.crds
  - global.installK8sNetworkingCRDs
  - global.generateManifestsStorage
  - global.generateManifestsStorageClassName
  - global.openshift.crds
  - global.openshift.isOcpGreaterthan4_18
  - global.openshift.upgradeTo419From418
  - syncCatalog.consulNamespaces
  - tests
  - webhookCertManager
