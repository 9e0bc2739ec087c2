# No TLS.
node_name        = "a"
server           = true
bootstrap_expect = 1
bind_addr        = "10.77.0.1"

ports {
  grpc = 8502
}

audit {
  enabled = true

  sink "file" {
    path = "audit.json"
  }
}
