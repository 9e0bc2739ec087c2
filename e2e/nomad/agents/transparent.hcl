# Nomad sends an allocation's DNS to the agent, so that must listen beyond loopback.
node_name        = "transparent"
server           = true
bootstrap_expect = 1
bind_addr        = "10.77.0.1"

addresses {
  dns = "10.77.0.1"
}

ports {
  grpc = 8502
}
