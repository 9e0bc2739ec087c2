node_name        = "server"
server           = true
bootstrap_expect = 1
bind_addr        = "127.0.0.2"
client_addr      = "127.0.0.2"
encrypt          = "pUqJrVyVRj5jsiYEkM/tFQYfWyJIv4s3XkvDwy7Cu5s="

auto_encrypt {
  allow_tls = true
}

tls {
  internal_rpc {
    ca_file                = "consul-agent-ca.pem"
    cert_file              = "dc1-server-consul-0.pem"
    key_file               = "dc1-server-consul-0-key.pem"
    verify_incoming        = true
    verify_server_hostname = true
  }
}

acl {
  enabled        = true
  default_policy = "deny"

  tokens {
    initial_management = "0a0a0a0a-0000-4000-8000-000000000001"
    agent              = "0a0a0a0a-0000-4000-8000-000000000001"
  }
}
