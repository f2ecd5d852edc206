package lab

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed init.sh
var initScript []byte

// kernelOptions spare the guest from measuring the rates of its clocks, which on
// a busy machine come out wrong by a factor of fifty. The rest saves emulated work.
const kernelOptions = "console=ttyS0 quiet panic=-1 tsc_early_khz=%d tsc=reliable nolapic_timer no_timer_check nowatchdog " +
	"mitigations=off cryptomgr.notests init_on_alloc=0 lab_ip=%s"

// packInitramfs takes the cached modules as $1 and busybox as $2.
const packInitramfs = `set -e
mkdir root
cd root
mkdir busybox dev etc lab proc sys tmp usr
cp "$2" busybox/busybox
ln -s busybox busybox/sh
ln -s busybox bin
ln -s usr/lib lib
ln -s usr/lib64 lib64
cp -r "$1" modules
cp -RP /etc/alternatives /etc/libibverbs.d /etc/ld.so.cache etc
echo 127.0.0.1 localhost >etc/hosts
install -m 755 ../init init
find . | cpio --quiet -o -H newc -R 0:0 >../initramfs`

func (l *Lab) makeGuests(ctx context.Context) error {
	kernel, err := cachedKernel(ctx)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(l.dir, "init"), initScript, 0o644); err != nil {
		return err
	}
	if _, err := run(ctx, l.dir, nil, "sh", "-c", packInitramfs, "sh", filepath.Join(kernel, "modules"), findProgram("busybox")); err != nil {
		return err
	}
	l.A, l.B = l.newGuest(kernel, 1, 2), l.newGuest(kernel, 2, 1)
	return nil
}

func (l *Lab) newGuest(kernel string, number, peer int) *Host {
	h := &Host{Name: fmt.Sprintf("guest%d", number), IP: fmt.Sprintf("10.77.0.%d", number), TempDir: "/tmp"}
	h.console = filepath.Join(l.dir, h.Name+".console")
	h.command = func() *exec.Cmd {
		// Datagram sockets make a cable that outlasts either guest.
		cable := fmt.Sprintf("dgram,id=cable,local.type=unix,local.path=cable%d,remote.type=unix,remote.path=cable%d", number, peer)
		cmd := exec.Command("qemu-system-x86_64",
			"-accel", "tcg", "-M", "q35", "-smp", "1", "-m", "1024", "-nodefaults", "-no-reboot", "-display", "none",
			"-kernel", filepath.Join(kernel, "vmlinux"), "-initrd", "initramfs",
			"-append", fmt.Sprintf(kernelOptions, tickKHz(), h.IP),
			"-serial", "file:"+h.console,
			"-netdev", cable, "-device", fmt.Sprintf("virtio-net-pci,netdev=cable,romfile=,mac=52:54:00:77:00:%02x", number),
			"-virtfs", "local,path=/usr,mount_tag=usr,security_model=none,readonly=on,multidevs=remap",
			"-virtfs", "local,path=bin,mount_tag=lab,security_model=none,readonly=on",
			"-chardev", "stdio,id=agent,signal=off", "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent",
		)
		cmd.Dir = l.dir
		return cmd
	}
	return h
}

// IsGuest reports whether the host is the lab's own, so that a test may cut its
// power or change its devices.
func (h *Host) IsGuest() bool { return h.console != "" }

// PowerCut ends a guest without a word to its peer. Boot starts it again.
func (h *Host) PowerCut() { h.session.kill() }

// Console returns what a guest's kernel has printed since it last booted.
func (h *Host) Console() string {
	text, _ := os.ReadFile(h.console) // a real host has none
	return string(text)
}
