# What is sent to the host's port 9000 goes through the client's sidecar to the server.
job "pair" {
  group "server" {
    network {
      mode = "bridge"
    }

    service {
      name = "server"
      port = "8080"

      check {
        type     = "script"
        task     = "app"
        command  = "/bin/echo"
        args     = ["the script ran"]
        interval = "2s"
        timeout  = "30s"
      }

      connect {
        sidecar_service {}

        sidecar_task {
          driver = "raw_exec"

          config {
            command = "envoy"
            args    = ["-c", "${NOMAD_SECRETS_DIR}/envoy_bootstrap.json", "--disable-hot-restart", "--concurrency", "1"]
            # The path of the gRPC socket is relative to this.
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

      # Gives the template a workload identity, where Nomad has one for tasks.
      consul {}

      template {
        destination = "local/index.html"
        change_mode = "noop"
        data        = "{{ key \"greeting\" }} to {{ len (service \"client\") }} client\n"
      }
    }
  }

  group "client" {
    network {
      mode = "bridge"

      port "upstream" {
        static = 9000
        to     = 9000
      }
    }

    service {
      name = "client"

      connect {
        sidecar_service {
          proxy {
            upstreams {
              destination_name   = "server"
              local_bind_address = "0.0.0.0"
              local_bind_port    = 9000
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

    task "app" {
      driver = "raw_exec"

      config {
        command = "sleep"
        args    = ["600"]
      }
    }
  }
}
