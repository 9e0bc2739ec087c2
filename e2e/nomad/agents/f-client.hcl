node_name  = "client"
bind_addr  = "10.77.0.1"
retry_join = ["127.0.0.2"]
encrypt    = "pUqJrVyVRj5jsiYEkM/tFQYfWyJIv4s3XkvDwy7Cu5s="

ports {
  http     = -1
  https    = 8501
  grpc_tls = 8503
}

auto_encrypt {
  tls = true
}

tls {
  defaults {
    ca_file = "consul-agent-ca.pem"
  }

  internal_rpc {
    verify_server_hostname = true
  }

  grpc {
    use_auto_cert = true
  }
}

acl {
  enabled        = true
  default_policy = "deny"

  tokens {
    agent = "0a0a0a0a-0000-4000-8000-000000000002"
  }
}
