package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/covey-ml/covey/internal/base/lazy"
)

// A temporary file is called .NAME.covey-RANDOM.tmp; the dot keeps it out of folders read as data.
const tempSuffix = ".tmp"

func tempPrefix(target string) string {
	const maxLength = 128 // leaves room under the usual limit of 255 bytes
	name := filepath.Base(target)
	return "." + strings.ToValidUTF8(name[:min(len(name), maxLength)], "") + ".covey-"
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

var tempName = lazy.Regexp(`(?s)^\..*\.covey-[A-Z2-7]{26,}\.tmp$`)

// Sweep clears what killed writers left in a folder that no other machine is writing to.
func Sweep(folder string) { removeLeftovers(folder, func(string) bool { return true }) }

// removeStale clears what killed writers of target left, and what those of its neighbours left long
// ago. A neighbour's writer may be on another machine, whose locks some file systems do not show.
func removeStale(target string) {
	const staleAge = 24 * time.Hour
	prefix := tempPrefix(target)
	removeLeftovers(filepath.Dir(target), func(path string) bool {
		if strings.HasPrefix(filepath.Base(path), prefix) {
			return true
		}
		info, err := os.Lstat(path)
		return err == nil && time.Since(info.ModTime()) > staleAge
	})
}

// removeLeftovers reports no failure, since none hinders a write.
func removeLeftovers(path string, chosen func(path string) bool) {
	folder, err := os.Open(path)
	if err != nil {
		return
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	for _, name := range names {
		if strings.HasSuffix(name, tempSuffix) && tempName().MatchString(name) && chosen(filepath.Join(path, name)) {
			removeUnlessInUse(filepath.Join(path, name))
		}
	}
}
