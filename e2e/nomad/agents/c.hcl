# TLS everywhere.
node_name        = "c"
server           = true
bootstrap_expect = 1
bind_addr        = "10.77.0.1"

ports {
  http     = -1
  https    = 8501
  grpc_tls = 8503
}

tls {
  defaults {
    ca_file   = "consul-agent-ca.pem"
    cert_file = "dc1-server-consul-0.pem"
    key_file  = "dc1-server-consul-0-key.pem"
  }
}
