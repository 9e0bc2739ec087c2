# What is sent to the host's port 9000 goes through an ingress gateway to the server's sidecar.
job "pair" {
  group "server" {
    network {
      mode = "bridge"
    }

    service {
      name = "server"
      port = "8080"

      connect {
        sidecar_service {}

        sidecar_task {
          driver = "raw_exec"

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
        args    = ["-m", "http.server", "-b", "127.0.0.1", "-d", "${NOMAD_TASK_DIR}", "8080"]
      }

      template {
        destination = "local/index.html"
        data        = "hello\n"
      }
    }
  }

  group "door" {
    network {
      mode = "bridge"

      port "inbound" {
        static = 9000
        to     = 9000
      }
    }

    service {
      name = "door"
      port = "inbound"

      connect {
        gateway {
          ingress {
            listener {
              port     = 9000
              protocol = "tcp"

              service {
                name = "server"
              }
            }
          }
        }

        sidecar_task {
          driver = "raw_exec"

          config {
            command  = "envoy"
            args     = ["-c", "${NOMAD_SECRETS_DIR}/envoy_bootstrap.json", "--disable-hot-restart", "--concurrency", "1"]
            work_dir = "${NOMAD_ALLOC_DIR}/.."
          }
        }
      }
    }
  }
}
