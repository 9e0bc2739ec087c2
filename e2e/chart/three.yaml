global:
  name: consul
server:
  replicas: 3
  affinity: null
