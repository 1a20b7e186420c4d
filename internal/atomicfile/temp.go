package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A temporary file is called .NAME.covey-RANDOM.tmp; the dot keeps it out of folders read as data.
const tempSuffix = ".tmp"

func tempPrefix(target string) string {
	const most = 128 // leaves room under the usual limit of 255 bytes
	name := filepath.Base(target)
	return "." + strings.ToValidUTF8(name[:min(len(name), most)], "") + ".covey-"
}

// createTemp makes a file beside target and marks it as in use until it is closed.
func createTemp(target string, mode fs.FileMode) (*os.File, error) {
	for {
		name := filepath.Join(filepath.Dir(target), tempPrefix(target)+rand.Text()+tempSuffix)
		f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return nil, err
		}
		markInUse(f)
		// Until it was marked, another writer could take the file for a stale one.
		if _, err := os.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			return f, nil
		}
		f.Close()
	}
}

// removeStale clears what killed writers of target left. Failing to does not hinder a write.
func removeStale(target string) {
	folder, err := os.Open(filepath.Dir(target))
	if err != nil {
		return
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	prefix := tempPrefix(target)
	for _, name := range names {
		if strings.HasPrefix(name, prefix) && strings.HasSuffix(name, tempSuffix) {
			removeUnlessInUse(filepath.Join(folder.Name(), name))
		}
	}
}
