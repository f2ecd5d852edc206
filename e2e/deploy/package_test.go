package deploy

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

func unpack(t *testing.T) (root string) {
	t.Helper()
	deb, _ := dist(t, "")
	root = publicDir(t)
	harness.Output(t, exec.Command("dpkg-deb", "--extract", deb, root))
	return root
}

func TestLong_TheDemoRunsFromThePackageAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	wantCleanDemo(t, unpack(t)+"/usr/bin/seamgate")
}

func TestLong_ThePackageHasItsReleaseAndRCAndOnlyRecommendsRDMA(t *testing.T) {
	t.Parallel()
	deb, _ := dist(t, "")
	seamgate := unpack(t) + "/usr/bin/seamgate"
	field := func(name string) string {
		return strings.TrimSpace(harness.Output(t, exec.Command("dpkg-deb", "--field", deb, name)))
	}
	v := decode[version](t, asOrdinaryUser(t, seamgate, "version", "--json"))
	if v.Release != field("Version") || strings.Contains(v.Release, "-") || !slices.Contains(v.Transports, "rc") {
		t.Errorf("package %s holds %+v", field("Version"), v)
	}
	noError(t, harness.Mentions(field("Recommends"), "libibverbs1", "librdmacm1"))

	binary, err := elf.Open(seamgate)
	noError(t, err)
	defer binary.Close()
	libraries, err := binary.ImportedLibraries()
	noError(t, err)
	if needs := strings.Join(libraries, " ") + " " + field("Depends"); strings.Contains(needs, "verbs") || strings.Contains(needs, "rdma") {
		t.Errorf("it cannot run without RDMA: it needs %s", needs)
	}
}

func TestLong_TheTarballHoldsWhatThePackageDoes(t *testing.T) {
	t.Parallel()
	_, tarball := dist(t, "")
	prefix := publicDir(t)
	harness.Output(t, exec.Command("tar", "-xzf", tarball, "--strip-components=1", "-C", prefix))
	harness.Output(t, exec.Command("diff", "--recursive", "--exclude=copyright", prefix, unpack(t)+"/usr"))
	for path, text := range map[string]string{
		"bin/seamgate-roll":                             "--back-to",
		"lib/systemd/system/seamgate.service":           "Type=notify",
		"lib/systemd/system/seamgate-keeper.service":    "seamgate keep",
		"share/doc/seamgate/LICENSE":                    "Apache License",
		"share/doc/seamgate/THIRD-PARTY-LICENSES":       "hashicorp/memberlist",
		"share/doc/seamgate/docs/install.md":            "systemctl",
		"share/bash-completion/completions/seamgate":    "complete ",
		"share/zsh/vendor-completions/_seamgate":        "#compdef seamgate",
		"share/fish/vendor_completions.d/seamgate.fish": "complete -c seamgate",
	} {
		if !strings.Contains(readFile(t, filepath.Join(prefix, path)), text) {
			t.Errorf("%s does not hold %q", path, text)
		}
	}
}

func TestLong_SystemdAnalyzeHasNothingToSayOfTheUnit(t *testing.T) {
	t.Parallel()
	harness.Require(t, "systemd-analyze")
	root := unpack(t)
	dir, units := harness.Dir(t), []string{"seamgate.service", "seamgate-keeper.service"}
	for i, name := range units {
		// verify wants to find the programs.
		units[i] = writeScript(t, filepath.Join(dir, name), strings.ReplaceAll(readFile(t, root+"/usr/lib/systemd/system/"+name), "=/usr/bin/", "="+root+"/usr/bin/"))
		harness.Output(t, exec.Command("chmod", "644", units[i]))
	}
	// An unknown key is only a warning.
	result := harness.Run(t, exec.Command("systemd-analyze", append([]string{"verify", "--man=no"}, units...)...))
	if result.Code != 0 || strings.Contains(result.Stderr, "seamgate") {
		t.Fatalf("status %d:\n%s", result.Code, result.Stderr)
	}
}
