# envoy -c envoy.yaml, beside: sartor ext-proc -p policies/ --listen 127.0.0.1:8002
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: 8000}}
      # Envoy answers 413 to a larger body. Its default is 1 MiB.
      per_connection_buffer_limit_bytes: 8388608
      filter_chains:
        - filters:
            - name: http
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: http
                route_config:
                  virtual_hosts:
                    - name: all
                      domains: ["*"]
                      # A watch has no end.
                      routes: [{match: {prefix: /}, route: {cluster: app, timeout: 0s}}]
                http_filters:
                  - name: sartor
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                      grpc_service: {envoy_grpc: {cluster_name: sartor}}
                      # Longer than a module may run. The default is 0.2 s.
                      message_timeout: 10s
                      allow_mode_override: true
                      processing_mode: {request_body_mode: BUFFERED, response_body_mode: STREAMED}
                  - name: router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: sartor
      per_connection_buffer_limit_bytes: 33554432
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
          # Shorter than sartor's, so that nothing is sent on a connection that it is closing.
          common_http_protocol_options: {idle_timeout: 60s}
      load_assignment:
        cluster_name: sartor
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8002}}}}]}]
    - name: app
      load_assignment:
        cluster_name: app
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8001}}}}]}]
