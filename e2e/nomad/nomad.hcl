# Only this level shows when Nomad syncs.
log_level            = "TRACE"
disable_update_check = true

client {
  network_interface = "lab0"
  network_speed     = 1000
  cpu_total_compute = 8000

  options {
    # The env_* fingerprinters would call cloud metadata addresses.
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,vault"
    "driver.allowlist"     = "raw_exec"
  }
}

plugin "raw_exec" {
  config {
    enabled = true
  }
}
