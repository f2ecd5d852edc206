package rc

import (
	"fmt"
	"io/fs"
	"path"
	"strings"
)

// hiddenDevicesError says why verbs finds only usable of the devices that the
// kernel has, or is nil if it finds them all. root is the root directory.
func hiddenDevicesError(root fs.FS, usable int) error {
	const class = "sys/class/infiniband"
	entries, _ := fs.ReadDir(root, class) // it is absent without RDMA modules
	if len(entries) <= usable {
		return nil
	}
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		// A software device has no driver here.
		if driver, err := fs.ReadLink(root, path.Join(class, name, "device/driver")); err == nil {
			name += " (driver " + path.Base(driver) + ")"
		}
		names = append(names, name)
	}
	which := strings.Join(names, ", ")
	if usable > 0 {
		which = fmt.Sprintf("%d of %s", len(entries)-usable, which)
	}
	// The patterns are valid.
	offered, _ := fs.Glob(root, "sys/class/infiniband_verbs/uverbs*")
	visible, _ := fs.Glob(root, "dev/infiniband/uverbs*")
	switch {
	case len(offered) <= usable:
		return fmt.Errorf("no RDMA device file for %s: modprobe ib_uverbs", which)
	case len(visible) <= usable:
		return fmt.Errorf("no RDMA device file for %s: give this container or unit /dev/infiniband", which)
	}
	return fmt.Errorf("no RDMA provider for %s: install ibverbs-providers, or the NIC vendor's provider, "+
		"and then run `seamgate upgrade`, since a process loads providers only once", which)
}
