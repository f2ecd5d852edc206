package presence

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/internal/rundir"
)

const nobody = 65534

func asNobody() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
}

func TestAProcessKeepsItsLocksWhileStoppedAndLosesThemWhenKilled(t *testing.T) {
	t.Parallel()
	for name, attributes := range map[string]*syscall.SysProcAttr{
		"the same user":         nil,
		"another user":          asNobody(),
		"another PID namespace": {Cloneflags: syscall.CLONE_NEWPID},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := runDir(t)
			first, err := Create(dir, 0o666)
			must(t, err)
			c := startChild(t, dir, attributes)
			proof := c.proof(t)
			must(t, c.Process.Signal(syscall.SIGSTOP))
			must(t, unix.Waitid(unix.P_PID, c.Process.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WNOWAIT, nil))

			must(t, first.Close())
			next := startGateway(t, dir)
			rival, _ := attach(t, dir)
			wantVerdict(t, next, childID, proof, Alive)
			wantHeld(t, rival, Plain, Standby)

			c.kill()
			wantVerdict(t, next, childID, proof, Gone)
			if next.Claimed("blocks") {
				t.Error("the dead process still claims its name")
			}
			claim(t, dir, Standby)
		})
	}
}

func TestAUserWhomTheSocketKeepsOutIsToldTheRemedy(t *testing.T) {
	t.Parallel()
	dir := runDir(t)
	startGateway(t, dir)
	if said := startChild(t, dir, asNobody()).said; !strings.Contains(said, "permission denied") || !strings.Contains(said, "--socket-mode") {
		t.Errorf("the child said %q", said)
	}
}

func TestALibraryMakesTheFileForTheUsersOfAnOlderGateway(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		lacking(t, "only root can give a file away: run this test as root")
	}
	dir := runDir(t)
	socket := rundir.LinkSocket(dir)
	must(t, errors.Join(os.WriteFile(socket, nil, 0o600), os.Chown(socket, nobody, nobody)))
	_, proof := attach(t, dir)
	if theirs := startChild(t, dir, asNobody()).proof(t); theirs.File != proof.File {
		t.Errorf("the socket's owner locked file %v, not %v", theirs.File, proof.File)
	}
	if id := startGateway(t, dir).ID(); id != proof.File {
		t.Errorf("the next gateway has file %v, not %v", id, proof.File)
	}
}

func TestAFreeLockIsProofOnlyInTheFileThatWasLocked(t *testing.T) {
	t.Parallel()
	dir := runDir(t)
	old := startGateway(t, dir)
	i, oldProof := attach(t, dir)
	contents, err := os.ReadFile(rundir.InstancesFile(dir))
	must(t, err)
	wantVerdict(t, old, ident.New(), channel.Proof{}, Unknown)
	wantVerdict(t, nil, i.id, oldProof, Unknown)

	restored := runDir(t)
	must(t, os.WriteFile(rundir.InstancesFile(restored), contents, 0o600))
	wantVerdict(t, startGateway(t, restored), i.id, oldProof, Unknown)

	next := wipe(t, dir)
	wantVerdict(t, next, i.id, oldProof, Unknown)
	proof, err := i.Lock()
	must(t, err)
	wantVerdict(t, next, i.id, oldProof, Alive)
	wantVerdict(t, old, i.id, oldProof, Alive)

	i.Close()
	wantVerdict(t, next, i.id, proof, Gone)
	wantVerdict(t, next, i.id, oldProof, Unknown)
	if _, err := i.Lock(); err == nil {
		t.Error("an instance that has gone came back")
	}
}

func TestAnotherBootOfTheKernelIsProofUnlessTheInstanceHasABootIDOfItsOwn(t *testing.T) {
	t.Parallel()
	dir := runDir(t)
	startGateway(t, dir)
	i, proof := attach(t, dir)
	rebooted := wipe(t, dir)
	rebooted.boot = ident.New()
	wantVerdict(t, rebooted, i.id, proof, Gone)

	// To an instance, that gateway looks like one in a container.
	_, err := rebooted.file.WriteAt(rebooted.boot[:], bootOffset)
	must(t, err)
	if _, proof := attach(t, dir); !proof.Boot.IsZero() {
		t.Errorf("the proof has boot %v, which this gateway would take for a reboot", proof.Boot)
	}
}

func TestAnInstanceKeepsABoundedNumberOfWipedFiles(t *testing.T) {
	t.Parallel()
	dir := runDir(t)
	startGateway(t, dir)
	i, _ := attach(t, dir)
	c := claim(t, dir, Plain)
	for range 2 * maxFiles {
		wipe(t, dir)
		_, lockErr := i.Lock()
		_, renewErr := c.Renew()
		must(t, errors.Join(lockErr, renewErr))
	}
	if len(i.files) != maxFiles || len(c.earlier)+1 != maxFiles {
		t.Errorf("the instance has %d files and the claim %d, want %d", len(i.files), len(c.earlier)+1, maxFiles)
	}
}
