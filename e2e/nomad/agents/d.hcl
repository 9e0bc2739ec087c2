# Certificates for everything but gRPC.
node_name        = "d"
server           = true
bootstrap_expect = 1
bind_addr        = "10.77.0.1"

ports {
  http  = 8500
  https = 8501
  grpc  = 8502
}

tls {
  https {
    ca_file   = "consul-agent-ca.pem"
    cert_file = "dc1-server-consul-0.pem"
    key_file  = "dc1-server-consul-0-key.pem"
  }

  internal_rpc {
    ca_file   = "consul-agent-ca.pem"
    cert_file = "dc1-server-consul-0.pem"
    key_file  = "dc1-server-consul-0-key.pem"
  }
}
