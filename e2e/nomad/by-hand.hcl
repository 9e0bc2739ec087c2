# For `connect redirect-traffic`, with no Nomad.
service {
  name = "server"
  port = 8080

  connect {
    sidecar_service {
      check {
        ttl    = "1h"
        status = "passing"
      }
    }
  }
}

service {
  name = "client"

  connect {
    sidecar_service {
      proxy {
        mode = "transparent"

        transparent_proxy {
          outbound_listener_port = 15006
        }
      }
    }
  }
}
