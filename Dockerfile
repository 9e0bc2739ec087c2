FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo xtask release \
    && mkdir /out && cp target/release/tribune /out && ln -s tribune /out/consul

FROM debian:12-slim
# Pods in the mesh run this image too: iptables redirects their traffic, and Envoy is their sidecar.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates iptables \
    && rm -r /var/lib/apt/lists/*
COPY --from=envoyproxy/envoy:v1.40.2 /usr/local/bin/envoy /usr/local/bin/
COPY --from=build /out/ /usr/local/bin/
USER 100:1000
ENTRYPOINT ["tribune"]
