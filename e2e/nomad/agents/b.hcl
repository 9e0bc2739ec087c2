# From before Consul 1.14, when a certificate made the grpc port speak TLS.
node_name        = "b"
server           = true
bootstrap_expect = 1
bind_addr        = "10.77.0.1"

ports {
  http  = -1
  https = 8501
  grpc  = 8502
}

tls {
  defaults {
    ca_file   = "consul-agent-ca.pem"
    cert_file = "dc1-server-consul-0.pem"
    key_file  = "dc1-server-consul-0-key.pem"
  }
}
