# A server and a client share the node, and agents outside the cluster can join.
global:
  name: consul
server:
  exposeGossipAndRPCPorts: true
  ports:
    serflan:
      port: 9301
client:
  enabled: true
  exposeGossipPorts: true
syncCatalog:
  enabled: true
