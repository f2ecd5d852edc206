package lab

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var guestModules = []string{
	"virtio_pci", "virtio_net", "virtio_console", "9pnet_virtio", "9p",
	"crc32_generic", "rdma_rxe", "rdma_ucm", "sch_netem", "veth", "bridge",
}

// run returns the standard output of a program on this machine.
func run(ctx context.Context, dir string, input []byte, argv ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, findProgram(argv[0]), argv[1:]...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(input), &stderr
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	out, err := cmd.Output()
	if err != nil {
		return out, fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, &stderr)
	}
	return out, nil
}

// findProgram also looks in /usr/sbin, which an ordinary user's PATH lacks.
func findProgram(name string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	return filepath.Join("/usr/sbin", name)
}

// cachedKernel returns a directory that holds vmlinux, and under modules/ the
// guest's modules named in their order of loading.
func cachedKernel(ctx context.Context) (string, error) {
	depends, err := run(ctx, "", nil, "apt-cache", "depends", "linux-image-amd64")
	if err != nil {
		return "", fmt.Errorf("find Debian's kernel; run apt-get update: %w", err)
	}
	match := regexp.MustCompile(`Depends: linux-image-(\S+)`).FindSubmatch(depends)
	if match == nil {
		return "", errors.New("apt knows no kernel behind linux-image-amd64: run apt-get update")
	}
	release := string(match[1])

	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "seamgate", "lab")
	dir := filepath.Join(cache, fmt.Sprintf("%s-%.4x", release, sha256.Sum256([]byte(strings.Join(guestModules, " ")))))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(cache, "work-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	if err := unpackKernel(ctx, work, release); err != nil {
		return "", err
	}
	// Another lab may have won the race, with the same files.
	if err := os.Rename(filepath.Join(work, "out"), dir); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	return dir, nil
}

func unpackKernel(ctx context.Context, work, release string) error {
	if _, err := run(ctx, work, nil, "apt-get", "download", "linux-image-"+release); err != nil {
		return err
	}
	const unpack = `dpkg -x ./*.deb root && mkdir -p out/modules && { [ -e root/lib ] || ln -s usr/lib root/lib; }`
	if _, err := run(ctx, work, nil, "sh", "-c", unpack); err != nil {
		return err
	}
	root := filepath.Join(work, "root")
	if _, err := run(ctx, work, nil, "depmod", "-b", root, release); err != nil {
		return err
	}
	order, err := run(ctx, work, nil, append([]string{"modprobe", "-C", os.DevNull, "-d", root, "-S", release, "--show-depends", "-a"}, guestModules...)...)
	if err != nil {
		return err
	}
	var seen []string
	for line := range strings.Lines(string(order)) {
		words := strings.Fields(line)
		if len(words) < 2 || words[0] != "insmod" || slices.Contains(seen, words[1]) {
			continue
		}
		seen = append(seen, words[1])
		if err := os.Rename(words[1], filepath.Join(work, "out", "modules", fmt.Sprintf("%02d-%s", len(seen), filepath.Base(words[1])))); err != nil {
			return err
		}
	}

	kernel, err := os.ReadFile(filepath.Join(root, "boot", "vmlinuz-"+release))
	if err != nil {
		return err
	}
	// Unpacking the kernel under emulation would double the time to boot. QEMU
	// takes either form.
	if start := bytes.Index(kernel, []byte("\xfd7zXZ\x00\x00")); start >= 0 {
		if kernel, err = run(ctx, work, kernel[start:], "xz", "-dc", "--single-stream"); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(work, "out", "vmlinux"), kernel, 0o644)
}
