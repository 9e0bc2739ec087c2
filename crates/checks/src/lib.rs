//! Health probes: HTTP, TCP, UDP, gRPC, HTTP/2 ping and scripts.
