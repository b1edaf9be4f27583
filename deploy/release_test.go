// Package deploy checks Brume as it is shipped. The checks build a whole release into
// dist/, so they run only when BRUME_RELEASE_CHECKS is set.
package deploy

import (
	"debug/elf"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
	"github.com/brume-edge/brume/plugins"
)

const interpreted = "modules are interpreted"

// A release is what GoReleaser has built.
type release struct {
	root string
	// archives has the unpacked folders, by architecture.
	archives map[string]string
	// want is what the main job prints, from modules and a binary that the checkout has just built.
	want string
}

func TestRelease(t *testing.T) {
	if os.Getenv("BRUME_RELEASE_CHECKS") == "" {
		t.Skip("set BRUME_RELEASE_CHECKS=1 to build a release and check it")
	}
	r := build(t)
	t.Run("archives", r.checkArchives)
	t.Run("deb", r.checkDeb)
	t.Run("go install", r.checkGoInstall)
	t.Run("image", r.checkImage)
	t.Run("arm64", func(t *testing.T) { r.checkARM(t, "arm64", "qemu-aarch64-static") })
	t.Run("armv7", func(t *testing.T) { r.checkARM(t, "armv7", "qemu-arm-static") })
}

func build(t *testing.T) *release {
	root, err := rig.Root()
	must.OK(t, err)
	r := &release{root: root, archives: map[string]string{}}
	(&shell{t: t, dir: root}).run("goreleaser", "release", "--snapshot", "--clean", "--parallelism", "2")
	for _, arch := range []string{"amd64", "arm64", "armv7"} {
		sh := newShell(t)
		sh.run("tar", "--extract", "--strip-components=1", "--file", r.artifact(t, "*_linux_"+arch+".tar.gz"))
		r.archives[arch] = sh.dir
	}
	stage := filepath.Join(root, "bin", "stage")
	r.want, _ = newShell(t).run(filepath.Join(stage, "brume"), "run", filepath.Join(stage, "modules", "debs.toml"))
	if !strings.Contains(r.want, `"dt_ms"`) {
		t.Fatalf("the main job printed %q", r.want)
	}
	return r
}

func (r *release) artifact(t *testing.T, pattern string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(r.root, "dist", pattern))
	if len(found) != 1 {
		t.Fatalf("dist/%s matches %v", pattern, found)
	}
	return found[0]
}

func (r *release) binary(arch string) string { return filepath.Join(r.archives[arch], "brume") }
func (r *release) job() string               { return filepath.Join(r.archives["amd64"], "modules", "debs.toml") }

// runsJob runs a command that must print what the main job does, and returns its log.
func (r *release) runsJob(sh *shell, program string, args ...string) string {
	sh.t.Helper()
	got, log := sh.run(program, args...)
	if got != r.want {
		sh.t.Errorf("%s %v printed\n%.2000s\nwant\n%.2000s", program, args, got, r.want)
	}
	return log
}

func (r *release) checkArchives(t *testing.T) {
	for arch, dir := range r.archives {
		exist(t, dir, "LICENSE", "systemd/brume.service", "systemd/sysusers.conf", "completions/brume.bash",
			"completions/brume.fish", "completions/brume.zsh", "prometheus/alerts.yml")
		exist(t, filepath.Join(dir, "modules"), standardModules()...)

		info, err := os.Stat(r.binary(arch))
		must.OK(t, err)
		if t.Logf("%s: %d bytes", arch, info.Size()); info.Size() > rig.MaxBinary {
			t.Errorf("%s is larger than %d bytes", arch, rig.MaxBinary)
		}
		program, err := elf.Open(r.binary(arch))
		must.OK(t, err)
		if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Errorf("%s is not static", arch)
		}
		program.Close()
	}
	sh := newShell(t)
	r.runsJob(sh, r.binary("amd64"), "run", r.job())
	out, _ := sh.run(r.binary("amd64"), "version")
	version, _, _ := strings.Cut(strings.TrimPrefix(out, "brume "), ",")
	r.artifact(t, "brume_"+version+"_linux_amd64.tar.gz")
}

func standardModules() (names []string) {
	for name := range maps.Keys(plugins.Standard()) {
		names = append(names, name+".wasm")
	}
	return names
}

func (r *release) checkDeb(t *testing.T) {
	r.artifact(t, "*_arm64.deb")
	r.artifact(t, "*_armhf.deb")
	sh := newShell(t)
	sh.write("var/lib/dpkg/status", "")
	must.OK(t, os.Mkdir(sh.path("etc"), 0o755))
	dpkg := []string{"--root", sh.dir, "--log", sh.path("dpkg.log"), "--force-script-chrootless", "--force-not-root"}
	sh.run("dpkg", append(dpkg, "--install", r.artifact(t, "*_amd64.deb"))...)

	exist(t, sh.path("usr/share"), "doc/brume/copyright", "bash-completion/completions/brume",
		"zsh/vendor-completions/_brume")
	exist(t, sh.path("usr/share/brume/modules"), standardModules()...)
	if info, err := os.Stat(sh.path("etc/brume/env")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file for passwords: %v, %v", info, err)
	}
	r.runsJob(sh, sh.path("usr/bin/brume"), "run", sh.path("usr/share/brume/modules/debs.toml"))

	t.Run("unit", func(t *testing.T) {
		rig.Need(t, "systemd-analyze")
		if users := sh.read("etc/passwd"); !strings.HasPrefix(users, "brume:") {
			t.Errorf("the unit's user is not among %q", users)
		}
		own := newShell(t)
		own.write("brume.service", strings.ReplaceAll(sh.read("usr/lib/systemd/system/brume.service"),
			"=/usr/bin/", "="+sh.path("usr/bin")+"/"))
		// A key that systemd doesn't know is only a warning.
		_, log := own.run("systemd-analyze", "verify", own.path("brume.service"))
		if strings.Contains(log, "brume.service") {
			t.Error(log)
		}
		report, _ := own.run("systemd-analyze", "security", "--offline=true",
			"--threshold=20", own.path("brume.service"))
		t.Log(report[strings.LastIndex(strings.TrimSpace(report), "\n")+1:])
	})

	sh.write("var/lib/brume/debs/kept", "records")
	sh.run("dpkg", append(dpkg, "--purge", "brume")...)
	exist(t, sh.dir, "var/lib/brume/debs/kept")
}

// checkGoInstall installs the last commit. It shares the module cache, as
// another folder would mean compiling every dependency again.
func (r *release) checkGoInstall(t *testing.T) {
	const module = "github.com/brume-edge/brume"
	sh := newShell(t)
	// A repository of its own, since the checkout may be shallow.
	sh.run("git", "-C", r.root, "archive", "--prefix=origin/", "--output", sh.path("source.tar"), "HEAD")
	sh.run("tar", "--extract", "--file", "source.tar")
	sh.run("git", "init", "--quiet", "--initial-branch=main", "origin")
	sh.run("git", "-C", "origin", "add", "--force", ".")
	sh.run("git", "-C", "origin", "-c", "user.name=test", "-c", "user.email=test@example.invalid",
		"-c", "commit.gpgSign=false", "commit", "--quiet", "--message=Source")
	commit, _ := sh.run("git", "-C", "origin", "rev-parse", "HEAD")
	sh.write("gitconfig", "[url \"file://"+sh.path("origin")+"\"]\n\tinsteadOf = https://"+module+"\n")
	cache, _ := sh.run("go", "env", "GOMODCACHE")
	sh.env = append(sh.env, "GIT_CONFIG_GLOBAL="+sh.path("gitconfig"),
		"GIT_ALLOW_PROTOCOL=file", "GOBIN="+sh.path("bin"), "CGO_ENABLED=0",
		"GOPRIVATE="+module, "GONOPROXY="+module,
		"GOSUMDB=off", "GOPROXY=file://"+filepath.Join(strings.TrimSpace(cache), "cache", "download"))
	sh.run("go", "install", module+"/host/cmd/brume@"+strings.TrimSpace(commit))

	r.runsJob(sh, sh.path("bin/brume"), "run", r.job())
	if version, _ := sh.run(sh.path("bin/brume"), "version"); !strings.HasPrefix(version, "brume v") {
		t.Errorf("it calls itself %s", version)
	}
}

// checkImage builds the Dockerfile's last stage, with the archive standing in for the stage that compiles.
func (r *release) checkImage(t *testing.T) {
	const roots = "etc/ssl/certs/ca-certificates.crt"
	sh := newShell(t)
	must.OK(t, os.CopyFS(sh.path("build/out"), os.DirFS(r.archives["amd64"])))
	must.OK(t, os.Mkdir(sh.path("build/out/empty"), 0o755))
	sh.write("build/"+roots, read(t, "/"+roots))
	dockerfile := read(t, filepath.Join(r.root, "Dockerfile"))
	sh.write("context/Dockerfile", dockerfile[strings.LastIndex(dockerfile, "\nFROM "):])

	sh.env = append(sh.env, "BUILDAH_ISOLATION=chroot")
	buildah := func(args ...string) []string {
		return append([]string{
			"--root", sh.path("storage"), "--runroot", sh.path("run"), "--storage-driver", "vfs",
		}, args...)
	}
	sh.run("buildah", buildah("build", "--pull-never", "--build-context", "build="+sh.path("build"),
		"--tag", "brume", "context")...)
	sh.run("buildah", buildah("from", "--pull-never", "--name", "box", "brume")...)
	defer sh.run("buildah", buildah("rm", "box")...)
	config, _ := sh.run("buildah",
		buildah("inspect", "--format", "{{.OCIv1.Config.User}} {{.OCIv1.Config.Entrypoint}}", "box")...)
	if strings.TrimSpace(config) != "65532:65532 [/usr/bin/brume]" {
		t.Errorf("the user and the entry point are %s", config)
	}

	log := r.runsJob(sh, "buildah", buildah("run", "box", "--", "/usr/bin/brume", "run", "--state", "/var/lib/brume",
		"/usr/share/brume/modules/debs.toml")...)
	if strings.Contains(log, "can't be cached") {
		t.Error(log)
	}
	sh.write("zone.toml", "[input.in]\nstdin = {}\ntime = \"ts\"\ntime_zone = \"Asia/Kolkata\"\n[output.out]\n"+
		"from = [\"in\"]\nstdout = {}\n")
	sh.run("buildah", buildah("copy", "box", "zone.toml", "/etc/brume/pipeline.toml")...)
	sh.run("buildah", buildah("run", "box", "--", "/usr/bin/brume", "check", "/etc/brume/pipeline.toml")...)
}

func (r *release) checkARM(t *testing.T, arch, qemu string) {
	sh := newShell(t)
	log := r.runsJob(sh, qemu, r.binary(arch), "run", r.job())
	if strings.Contains(log, interpreted) != (arch == "armv7") {
		t.Errorf("only armv7 should say that %s:\n%s", interpreted, log)
	}

	sh.run(r.binary("amd64"), "pack", r.job(), "--host", r.binary(arch), "-o", "packed")
	r.runsJob(sh, qemu, sh.path("packed"), "--state", "state")
	// Its own store says that everything has been read, and so does one that amd64 wrote.
	r.runsJob(sh, r.binary("amd64"), "run", "--state", "moved", r.job())
	for _, state := range []string{"state", "moved"} {
		if again, _ := sh.run(qemu, sh.path("packed"), "--state", state); again != "" {
			t.Errorf("with the store in %s it printed again:\n%.2000s", state, again)
		}
	}
	checkSavepoints(t, []string{r.binary("amd64")}, []string{qemu, r.binary(arch)})
}
