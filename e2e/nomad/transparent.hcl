# What is sent to the host's port 9000 makes the client call server.virtual.consul.
job "pair" {
  dynamic "group" {
    for_each = ["server", "client"]
    labels   = [group.value]

    content {
      network {
        mode = "bridge"

        dynamic "port" {
          for_each = group.value == "client" ? ["open"] : []
          labels   = [port.value]

          content {
            static = 9000
            to     = 8080
          }
        }
      }

      service {
        name = group.value
        port = "8080"

        connect {
          sidecar_service {
            proxy {
              transparent_proxy {
                uid                   = "65534"
                exclude_inbound_ports = group.value == "client" ? ["open"] : []
              }
            }
          }

          sidecar_task {
            driver = "raw_exec"
            user   = "nobody"

            config {
              command  = "envoy"
              args     = ["-c", "${NOMAD_SECRETS_DIR}/envoy_bootstrap.json", "--disable-hot-restart", "--concurrency", "1"]
              work_dir = "${NOMAD_ALLOC_DIR}/.."
            }
          }
        }
      }

      task "app" {
        driver = "raw_exec"

        config {
          command = "python3"
          args    = ["${meta.files}/relay.py", group.value]
        }
      }
    }
  }
}
