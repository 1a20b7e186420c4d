// Release builds Covey's archives and wheels, and a list of their checksums. Run it at the root of a checkout:
//
//	go run ./internal/release -o dist
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/covey-ml/covey/internal/base/atomicfile"
)

const (
	program    = "./cmd/covey"
	thirdParty = "THIRD-PARTY.txt"
	allTargets = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"
)

func main() {
	log.SetFlags(0)
	folder, targets := flag.String("o", "dist", "the `folder` for the archives"), flag.String("targets", allTargets, "what to build")
	wheelAlone := flag.Bool("wheel", false, "build only this machine's wheel, as pip does")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("release: %q is not a flag", flag.Arg(0))
	}
	if *wheelAlone {
		*targets = runtime.GOOS + "/" + runtime.GOARCH
	}
	if err := release(*folder, strings.Split(*targets, ","), *wheelAlone); err != nil {
		log.Fatal("release: ", err)
	}
}

func output(environment []string, argv ...string) (string, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), environment...), os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(argv, " "), err)
	}
	return strings.TrimSpace(string(text)), nil
}

func release(folder string, targets []string, wheelAlone bool) error {
	version, err := output(nil, "git", "describe", "--tags", "--always", "--dirty")
	if err != nil {
		return err
	}
	// With the commit's time, one commit always gives the same archives.
	committed, err := output(nil, "git", "log", "-1", "--format=%cI")
	if err != nil {
		return err
	}
	when, err := time.Parse(time.RFC3339, committed)
	if err != nil {
		return err
	}
	manual, err := readManual()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	var sums bytes.Buffer
	write := func(name, top string, files map[string][]byte, pack packer) error {
		sum, path := sha256.New(), filepath.Join(folder, name)
		err := atomicfile.Write(path, func(w io.Writer) error { return pack(io.MultiWriter(w, sum), top, files, when) })
		if err == nil {
			fmt.Fprintf(&sums, "%x  %s\n", sum.Sum(nil), name)
			fmt.Println(path)
		}
		return err
	}
	for _, target := range targets {
		files, err := build(target, version)
		if err != nil {
			return err
		}
		maps.Copy(files, manual)
		wheelName, wheelFiles, err := wheel(os.DirFS("python"), target, version, files)
		if err != nil {
			return err
		}
		if err := write(wheelName, "", wheelFiles, writeZip); err != nil || wheelAlone {
			return err
		}
		top := "covey_" + version + "_" + strings.ReplaceAll(target, "/", "_")
		name, pack := top+".tar.gz", writeTar
		if strings.HasPrefix(target, "windows/") {
			name, pack = top+".zip", writeZip
		}
		if err := write(name, top, files, pack); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(folder, "SHA256SUMS"), sums.Bytes(), 0o644)
}

// readManual returns the documents and examples that git tracks, by path.
func readManual() (map[string][]byte, error) {
	list, err := output(nil, "git", "ls-files", "-z", "README.md", "CHANGELOG.md", "LICENSE*",
		"docs", "bench/*.md", "examples", ":!examples/generate")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for path := range strings.SplitSeq(strings.TrimSuffix(list, "\x00"), "\x00") {
		if files[path], err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// build returns the static binary for a target, and the licences of what is linked into it.
func build(target, version string) (map[string][]byte, error) {
	if !slices.Contains(strings.Split(allTargets, ","), target) {
		return nil, fmt.Errorf("the target %q is none of %s", target, allTargets)
	}
	system, processor, _ := strings.Cut(target, "/")
	environment, name := []string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + processor}, "covey"
	if system == "windows" {
		name += ".exe"
	}
	scratch, err := os.MkdirTemp("", "covey-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	linking := "-s -w -X github.com/covey-ml/covey/internal/dist/launcher.release=" + version
	if _, err := output(environment, "go", "build", "-trimpath", "-ldflags", linking, "-o", filepath.Join(scratch, name), program); err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	if files[name], err = os.ReadFile(filepath.Join(scratch, name)); err != nil {
		return nil, err
	}
	files[thirdParty], err = licences(environment)
	return files, err
}

func licences(environment []string) (text []byte, err error) {
	list, err := output(environment, "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", program)
	if err != nil {
		return nil, err
	}
	root, err := output(nil, "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(list+"\nGo "+root, "\n"))) {
		module, folder, _ := strings.Cut(line, " ")
		entries, _ := os.ReadDir(folder) // a blank line has none
		for _, entry := range entries {
			name := strings.ToUpper(entry.Name())
			if entry.IsDir() || !strings.HasPrefix(name, "LICEN") && !strings.HasPrefix(name, "COPYING") && !strings.HasPrefix(name, "NOTICE") {
				continue
			}
			licence, err := os.ReadFile(filepath.Join(folder, entry.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "==== %s: %s\n\n%s\n", module, entry.Name(), licence)
		}
	}
	return text, nil
}
