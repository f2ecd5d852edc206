package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

// Places in a line of fio's terse output, version 3.
const (
	fioErrorField   = 4
	fioReadKiBField = 5
)

// nbdDisk is fio writing to nbdkit and verifying what it reads back. fio has one
// connection and never makes another.
type nbdDisk struct {
	t                 *testing.T
	server, forwarded string
	// stopFile ends fio with status 0 by appearing, which no signal does.
	stopFile string
	fio      *harness.Process
}

func newNBDDisk(t *testing.T, server, client *harness.Gateway) *nbdDisk {
	d := &nbdDisk{t: t, server: harness.Address(t), stopFile: harness.Dir(t) + "/stop"}
	d.forwarded = carryService(t, "nbd", d.server, server, client)
	return d
}

func (d *nbdDisk) name() string { return "NBD" }

func (d *nbdDisk) start() {
	harness.Start(d.t, "nbdkit", exec.Command("nbdkit", "-f", "-i", "127.0.0.1", "-p", portOf(d.server), "memory", "64M"))
}

func (d *nbdDisk) settle() {
	harness.WaitListening(d.t, d.server)
	cmd := exec.Command("fio", "--name=verify", "--thread", "--ioengine=nbd", "--uri=nbd://"+d.forwarded,
		"--rw=randwrite", "--size=64M", "--bsrange=4k-64k", "--iodepth=8", "--rate_iops=400",
		"--verify=crc32c", "--verify_backlog=64", "--verify_fatal=1", "--time_based", "--runtime=20m",
		"--output-format=terse", "--terse-version=3", "--status-interval=100ms", "--trigger-file="+d.stopFile)
	cmd.Dir = harness.Dir(d.t)
	d.fio = harness.Start(d.t, "fio", cmd)
}

// output returns the fields of fio's latest report, and its first line that is
// neither a report nor its greeting.
func (d *nbdDisk) output() (report []string, complaint string) {
	for line := range strings.Lines(d.fio.Log()) {
		switch {
		case !strings.HasSuffix(line, "\n"), strings.Contains(line, "connected to NBD server"):
		case strings.HasPrefix(line, "3;"):
			report = strings.SplitN(line, ";", fioReadKiBField+2)
		case complaint == "":
			complaint = strings.TrimSpace(line)
		}
	}
	return report, complaint
}

// done counts the KiB that have been read back and verified.
func (d *nbdDisk) done() int64 {
	report, _ := d.output()
	if report == nil {
		return 0
	}
	verified, err := strconv.ParseInt(report[fioReadKiBField], 10, 64)
	noError(d.t, err)
	return verified
}

// cut does not rely on an exit, since fio may hang after an error.
func (d *nbdDisk) cut() error {
	report, complaint := d.output()
	switch {
	case complaint != "":
		return fmt.Errorf("fio says %q", complaint)
	case report != nil && report[fioErrorField] != "0":
		return fmt.Errorf("fio reports error %s", report[fioErrorField])
	case d.fio.Exited():
		return fmt.Errorf("fio ended with %v", d.fio.Wait())
	}
	return nil
}

func (d *nbdDisk) finish() {
	noError(d.t, d.cut())
	noError(d.t, os.WriteFile(d.stopFile, nil, 0o600))
	if state := d.fio.Wait(); !state.Success() {
		d.t.Fatalf("fio ended with %v", state)
	}
	d.t.Logf("fio verified %d KiB", d.done())
}
