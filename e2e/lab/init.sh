#!/busybox/sh
# PID 1 of a guest. The kernel passes lab_ip from its command line.
set -e
/busybox/busybox --install -s /busybox
export PATH=/lab:/busybox:/usr/bin:/usr/sbin HOME=/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
for module in /modules/*; do insmod "$module"; done
for share in usr lab; do
	mount -t 9p -o ro,trans=virtio,version=9p2000.L,msize=512000,cache=loose $share /$share
done
chmod 1777 /tmp

ip link set lo up
ip addr add "$lab_ip/24" dev eth0
ip link set eth0 mtu 9000 up
rdma link add rxe0 type rxe netdev eth0

until [ -e /dev/vport*p1 ]; do sleep 0.1; done
agent <>"$(echo /dev/vport*p1)" >&0
poweroff -f
