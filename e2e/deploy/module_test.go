package deploy

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/e2e/harness"
)

const (
	module = "github.com/seamgate/seamgate"
	tag    = "v0.7.3"
)

// publish serves the working tree as a tagged module from a proxy of files, and
// returns a go command that sees nothing else but the modules already downloaded.
func publish(t *testing.T) func(dir string, args ...string) *exec.Cmd {
	proxy := harness.Dir(t)
	versions := filepath.Join(proxy, module, "@v")
	noError(t, os.MkdirAll(versions, 0o755))
	for name, content := range map[string]string{
		"list":        tag + "\n",
		tag + ".info": `{"Version": "` + tag + `"}`,
		tag + ".mod":  readFile(t, source(t, "go.mod")),
		tag + ".zip":  zipModule(t),
	} {
		noError(t, os.WriteFile(filepath.Join(versions, name), []byte(content), 0o644))
	}
	downloaded := strings.TrimSpace(harness.Output(t, exec.Command("go", "env", "GOMODCACHE"))) + "/cache/download"
	// With -trimpath the new module cache does not defeat the build cache.
	env := append(os.Environ(), "GOPROXY=file://"+proxy+",file://"+downloaded, "GONOPROXY=none", "GOSUMDB=off",
		"GOMODCACHE="+harness.Dir(t), "GOFLAGS=-modcacherw -trimpath -buildvcs=false", "GOWORK=off")
	return func(dir string, args ...string) *exec.Cmd {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = dir, append(env[:len(env):len(env)], "GOBIN="+dir)
		return cmd
	}
}

func zipModule(t *testing.T) string {
	var archive bytes.Buffer
	w, tree := zip.NewWriter(&archive), os.DirFS(harness.Root(t))
	noError(t, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if entry.IsDir() {
			if _, err := fs.Stat(tree, path+"/go.mod"); err == nil || path == ".git" || path == "bin" || path == "dist" {
				return fs.SkipDir
			}
			return nil
		}
		file, err := w.CreateHeader(&zip.FileHeader{Name: module + "@" + tag + "/" + path})
		if err != nil {
			return err
		}
		content, err := fs.ReadFile(tree, path)
		_, writeErr := file.Write(content)
		return errors.Join(err, writeErr)
	}))
	noError(t, w.Close())
	return archive.String()
}

func TestLong_ThePublishedModule(t *testing.T) {
	t.Parallel()
	goIn := publish(t)

	t.Run("installs with its tag as the release, and runs the demo", func(t *testing.T) {
		bin := publicDir(t)
		noError(t, compile(goIn(bin, "install", module+"/cmd/seamgate@"+tag)))
		if v := decode[version](t, asOrdinaryUser(t, bin+"/seamgate", "version", "--json")); "v"+v.Release != tag {
			t.Errorf("%s calls itself %s", tag, v.Release)
		}
		wantCleanDemo(t, bin+"/seamgate")
	})

	t.Run("lets another module build on client without cgo", func(t *testing.T) {
		dir := harness.Dir(t)
		noError(t, os.CopyFS(dir, os.DirFS(source(t, "examples/blockstore"))))
		// With every requirement listed, go needs no module that this one's build did not.
		requirements := strings.Replace(readFile(t, source(t, "go.mod")), module, "store.test/blockstore\nrequire "+module+" "+tag, 1)
		noError(t, os.WriteFile(dir+"/go.mod", []byte(requirements), 0o644))
		noError(t, os.WriteFile(dir+"/go.sum", []byte(readFile(t, source(t, "go.sum"))), 0o644))
		build := goIn(dir, "build", "-mod=mod", "-o", "blockstore", ".")
		build.Env = append(build.Env, "CGO_ENABLED=0")
		noError(t, compile(build))

		g := harness.NewCluster(t).Start("a")
		harness.Start(t, "blockstore", exec.Command(dir+"/blockstore", "-dir", g.Dir, "serve", dir+"/blocks"))
		g.WaitService("blocks")
		if clients := g.Status().Clients; len(clients) != 1 || "v"+clients[0].Release != tag {
			t.Errorf("the clients are %+v, want one of %s", clients, tag)
		}
	})
}
