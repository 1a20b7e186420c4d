package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"
)

func modeOf(path string) fs.FileMode {
	if path == "covey" || path == "covey.exe" {
		return 0o755
	}
	return 0o644
}

// writeTar writes files, by path, under a top folder.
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

// writeZip is writeTar for Windows.
func writeZip(w io.Writer, top string, files map[string][]byte, when time.Time) error {
	archive := zip.NewWriter(w)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		header := &zip.FileHeader{Name: top + "/" + path, Method: zip.Deflate, Modified: when.UTC()}
		header.SetMode(modeOf(path))
		file, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := file.Write(files[path]); err != nil {
			return err
		}
	}
	return archive.Close()
}
