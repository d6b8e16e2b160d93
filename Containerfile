FROM rust:1.95-bookworm AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package sartor-cli --features precompiled && strip target/release/sartor

# The same Debian release as the build, for its glibc.
FROM debian:bookworm-slim
COPY --from=build /src/target/release/sartor /usr/local/bin/sartor
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY LICENSE /usr/share/doc/sartor/LICENSE
ENV XDG_CACHE_HOME=/tmp/cache
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/usr/local/bin/sartor"]
