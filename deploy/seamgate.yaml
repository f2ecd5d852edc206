# Settings of the gateway. docs/configuration.md lists them all.
# Check this file with: seamgate run --config /etc/seamgate/seamgate.yaml --check
# As it stands, the gateway is alone, on loopback, and named after the host.

# Services in the group "seamgate" may attach.
socket-mode: "0660"

# To form a cluster, give every node the same key, from `seamgate keygen`.
#cluster: prod
#listen: 0.0.0.0:7470
#join: [store-1, store-2, store-3]
#key-file: /etc/seamgate/cluster.key

# /metrics, /healthz and /readyz.
#http: 127.0.0.1:9470

# Servers and clients that do not use the library.
#expose:
#  redis: 127.0.0.1:6379
#forward:
#  - 127.0.0.1:6380=redis@store-2
