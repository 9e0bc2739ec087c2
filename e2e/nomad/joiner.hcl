# A second client, which learns where its server is from the catalog alone.
name = "joiner"

ports {
  http = 5656
}

advertise {
  http = "10.77.0.1"
  rpc  = "10.77.0.1"
  serf = "10.77.0.1"
}
