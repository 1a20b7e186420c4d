package main

import (
	"bytes"
	"crypto/sha256"
	"debug/macho"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// wheel returns the name and the files of a target's wheel, from the folder python and the files of its archive.
func wheel(python fs.FS, target, described string, archived map[string][]byte) (string, map[string][]byte, error) {
	files := map[string][]byte{}
	for _, pattern := range []string{"covey*/*.py", "covey*/py.typed"} {
		paths, _ := fs.Glob(python, pattern) // the patterns are sound
		for _, path := range paths {
			source, err := fs.ReadFile(python, path)
			if err != nil {
				return "", nil, err
			}
			files[path] = source
		}
	}
	metadata, err := fs.ReadFile(python, "METADATA")
	if err != nil {
		return "", nil, err
	}
	version := pythonVersion(described)
	info := "covey-" + version + ".dist-info/"
	metadata = fmt.Appendf(metadata, "Version: %s\n", version)
	var binary []byte
	for _, name := range slices.Sorted(maps.Keys(archived)) {
		if name == "covey" || name == "covey.exe" {
			binary = archived[name]
			files["covey_binary/"+name] = binary
		} else if name == thirdParty || strings.HasPrefix(name, "LICENSE") {
			files[info+"licenses/"+name] = archived[name]
			metadata = fmt.Appendf(metadata, "License-File: %s\n", name)
		}
	}
	platforms, err := platformTags(target, binary)
	if err != nil {
		return "", nil, err
	}
	files[info+"METADATA"] = slices.Concat(metadata, []byte("\n"), archived["README.md"])
	files[info+"entry_points.txt"] = []byte("[console_scripts]\ncovey = covey_binary:main\n")
	files[info+"WHEEL"] = []byte("Wheel-Version: 1.0\nGenerator: covey-release\nRoot-Is-Purelib: false\n" +
		"Tag: py3-none-" + strings.Join(platforms, "\nTag: py3-none-") + "\n")
	files[info+"RECORD"] = record(files, info+"RECORD")
	return "covey-" + version + "-py3-none-" + strings.Join(platforms, ".") + ".whl", files, nil
}

func record(files map[string][]byte, own string) (text []byte) {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		sum := sha256.Sum256(files[path])
		text = fmt.Appendf(text, "%s,sha256=%s,%d\n", path, base64.RawURLEncoding.EncodeToString(sum[:]), len(files[path]))
	}
	return fmt.Appendf(text, "%s,,\n", own)
}

var (
	tagged      = regexp.MustCompile(`^v?(\d+(?:\.\d+)+)(?:-?(a|b|rc)\.?(\d+))?(?:-(\d+)-(g[0-9a-f]+))?(-dirty)?$`)
	punctuation = regexp.MustCompile(`[^a-z0-9]+`)
)

// pythonVersion writes what git describe says as PEP 440 demands. Without a tag that is a version, it is 0.0.0.
func pythonVersion(described string) string {
	parts := tagged.FindStringSubmatch(described)
	if parts == nil {
		return "0.0.0+g" + strings.Trim(punctuation.ReplaceAllString(strings.ToLower(described), "."), ".")
	}
	version, commits, local := parts[1]+parts[2]+parts[3], parts[4], parts[5]
	if commits != "" {
		version += ".post" + commits
	}
	if parts[6] != "" {
		local = strings.TrimPrefix(local+".dirty", ".")
	}
	return strings.TrimSuffix(version+"+"+local, "+")
}

// platformTags says where a target's binary runs. Being static, it needs no C library of either kind on Linux.
func platformTags(target string, binary []byte) ([]string, error) {
	system, processor, _ := strings.Cut(target, "/")
	switch system {
	case "windows":
		return []string{"win_" + processor}, nil
	case "linux":
		processor = strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(processor)
		return []string{"manylinux2014_" + processor, "manylinux_2_17_" + processor, "musllinux_1_1_" + processor}, nil
	}
	oldest, err := oldestMacOS(binary)
	return []string{fmt.Sprintf("macosx_%d_0_%s", oldest, strings.Replace(processor, "amd64", "x86_64", 1))}, err
}

// oldestMacOS returns the major version that a binary asks for, which rises with Go's.
func oldestMacOS(binary []byte) (int, error) {
	const buildVersion = 0x32 // LC_BUILD_VERSION: command, size, platform, minimum version, …
	file, err := macho.NewFile(bytes.NewReader(binary))
	if err != nil {
		return 0, err
	}
	for _, load := range file.Loads {
		if raw := load.Raw(); len(raw) >= 16 && file.ByteOrder.Uint32(raw) == buildVersion {
			return int(file.ByteOrder.Uint32(raw[12:]) >> 16), nil
		}
	}
	return 0, errors.New("the binary names no version of macOS")
}
