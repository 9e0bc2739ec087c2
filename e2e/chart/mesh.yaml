connectInject:
  replicas: 2
