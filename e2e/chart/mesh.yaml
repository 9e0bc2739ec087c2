connectInject:
  replicas: 2
  apiGateway:
    managedGatewayClass: {serviceType: NodePort}
ingressGateways:
  enabled: true
  defaults:
    service:
      type: NodePort
      ports: [{port: 80, nodePort: 30080}]
terminatingGateways:
  enabled: true
