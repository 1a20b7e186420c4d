package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"
)

func modeOf(name string) fs.FileMode {
	if base := path.Base(name); base == "covey" || base == "covey.exe" {
		return 0o755
	}
	return 0o644
}

// packer writes files, by path, under a top folder.
type packer func(w io.Writer, top string, files map[string][]byte, when time.Time) error

func writeTar(w io.Writer, top string, files map[string][]byte, when time.Time) error {
	packed := gzip.NewWriter(w)
	archive := tar.NewWriter(packed)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if err := archive.WriteHeader(&tar.Header{Name: top + "/" + path, Size: int64(len(files[path])), Mode: int64(modeOf(path)), ModTime: when}); err != nil {
			return err
		}
		if _, err := archive.Write(files[path]); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), packed.Close())
}

// writeZip is writeTar for Windows, and for wheels, whose top is empty.
func writeZip(w io.Writer, top string, files map[string][]byte, when time.Time) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &zip.FileHeader{Name: path.Join(top, name), Method: zip.Deflate, Modified: when.UTC()}
		header.SetMode(modeOf(name))
		file, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := file.Write(files[name]); err != nil {
			return err
		}
	}
	return archive.Close()
}
