#!/bin/sh
# Becomes systemd, on a root of its own that lives in memory. It must be started
# as PID 1 of new PID, mount, cgroup, UTS, IPC and network namespaces.
# Usage: boot.sh EMPTY-DIRECTORY PACKAGE...
set -eu
[ $$ = 1 ]
root=$1
shift
mount -t tmpfs -o mode=755 root "$root"
cd "$root"
mkdir -p usr etc/systemd/system proc sys dev run tmp home root packages var/tmp var/log var/lib/dpkg/updates var/lib/dpkg/info .upper .work .old
cp "$@" packages

# The machine's programs, but none of its units: those would set up its kernel.
mount -t overlay -o "lowerdir=/usr,upperdir=$root/.upper,workdir=$root/.work" usr usr
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
# A container image has one that forbids everything.
rm -f "$root/usr/sbin/policy-rc.d"
units=usr/lib/systemd/system
mount -t tmpfs -o mode=755 units "$units"
mount -t tmpfs -o mode=755 generators usr/lib/systemd/system-generators
cp /$units/systemd-journald.service /$units/systemd-journald.socket "$units"
for target in sysinit basic multi-user; do
	printf '[Unit]\nDefaultDependencies=no\nWants=systemd-journald.service\n' >"$units/$target.target"
done

echo root:x:0:0::/root:/bin/sh >etc/passwd
echo root:x:0: >etc/group
cp /etc/os-release etc
# A few crashes in a row would use up the rate limit.
printf '[Journal]\nRateLimitBurst=0\n' >etc/systemd/journald.conf
tr -d - </proc/sys/kernel/random/uuid >etc/machine-id
dpkg-query --status libc6 systemd >var/lib/dpkg/status
touch var/lib/dpkg/info/libc6.list var/lib/dpkg/info/systemd.list

# The kernel's settings are read-only, and /dev has no real device.
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 dev dev
for device in null zero random urandom; do
	touch dev/$device
	mount --bind /dev/$device dev/$device
done

pivot_root . .old
umount --lazy /.old
mount --make-rshared /
exec env -i container=seamgate-test /usr/bin/setpriv --bounding-set -sys_module,-sys_time,-sys_boot,-sys_rawio,-syslog,-audit_control,-audit_read \
	/usr/lib/systemd/systemd --unit=multi-user.target
