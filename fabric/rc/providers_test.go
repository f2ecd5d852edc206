package rc

import (
	"io/fs"
	"testing"
	"testing/fstest"
)

func TestADeviceThatVerbsCannotFindIsNamedWithWhatItLacks(t *testing.T) {
	host := fstest.MapFS{}
	if err := hiddenDevicesError(host, 0); err != nil {
		t.Errorf("a host with no device gives %v", err)
	}

	host["sys/class/infiniband/mlx5_0/device/driver"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../../bus/pci/drivers/mlx5_core")}
	host["sys/class/infiniband/rxe0/node_type"] = &fstest.MapFile{}
	const both = "mlx5_0 (driver mlx5_core), rxe0: "
	wantError(t, hiddenDevicesError(host, 0), "file for "+both+"modprobe ib_uverbs")

	host["sys/class/infiniband_verbs/uverbs0"], host["sys/class/infiniband_verbs/uverbs1"] = &fstest.MapFile{}, &fstest.MapFile{}
	wantError(t, hiddenDevicesError(host, 0), "file for "+both, "/dev/infiniband")

	host["dev/infiniband/uverbs0"] = &fstest.MapFile{}
	wantError(t, hiddenDevicesError(host, 1), "file for 1 of "+both, "/dev/infiniband")

	host["dev/infiniband/uverbs1"] = &fstest.MapFile{}
	wantError(t, hiddenDevicesError(host, 0), "provider for "+both+"install ibverbs-providers", "seamgate upgrade")
	wantError(t, hiddenDevicesError(host, 1), "provider for 1 of "+both)
	if err := hiddenDevicesError(host, 2); err != nil {
		t.Errorf("with every device found: %v", err)
	}
}
