FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package tribune \
    && mkdir /out && cp target/release/tribune /out && ln -s tribune /out/consul

# A C library and the public CAs, and no shell.
FROM gcr.io/distroless/cc-debian12
COPY --from=build /out/ /usr/local/bin/
USER 100:1000
ENTRYPOINT ["tribune"]
