# A storage node.
name: store-1
cluster: prod
dir: /run/seamgate
listen: 10.0.0.1:7480
insecure: true
join:
  - store-2
  - "[fd00::3]:7470"
wire: 1
transports: [shm, tcp]
peer-releases: ">= 0.1, != 0.3.1"
expose:
  redis: 127.0.0.1:6379
forward:
  - unix:/run/nbd.sock=nbd@store-2
socket-mode: 0660
heartbeat: 500ms
memory: 512MiB
rc-retry-count: 6
