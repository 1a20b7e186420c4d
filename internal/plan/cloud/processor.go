package cloud

import (
	"regexp"
	"strings"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/table"
)

// The architectures that the rules below name. Macs have their own, as at EC2, since they run macOS.
const (
	x86       = "x86_64"
	arm       = "arm64"
	macSuffix = "_mac"
	// AnyArch asks for the best plan of whichever architecture.
	AnyArch = "any"
)

// The patterns are for lower case.
var (
	// The first that matches decides, so a list such as "i386, x86_64" gives its 64-bit member.
	archWords = []struct {
		pattern func() *regexp.Regexp
		arch    string
	}{
		{lazy.Regexp(`x86[_ -]?64|amd64|\bx64\b`), x86},
		{lazy.Regexp(`arm[_ -]?64|aarch64|armv[89]\b`), arm},
		{lazy.Regexp(`\bi[3-6]86\b|x86[_-]32|\bia-?32\b`), "i386"},
		{lazy.Regexp(`armv[5-7]|armv8l|armhf|armel|arm32|aarch32`), "arm32"},
		{lazy.Regexp(`ppc64(le|el)|powerpc64le`), "ppc64le"},
		{lazy.Regexp(`graviton|\b(arm|apple|ampere(one)?|altra|neoverse|cortex|axion|cobalt|grace|kunpeng|yitian|a64fx|thunderx\d?)\b`), arm},
		{lazy.Regexp(`\b(x86|intel|xeon|amd|epyc|opteron|ryzen)\b`), x86},
	}
	bitsAlone = lazy.Regexp(`^(32|64|32 ?/ ?64)([ -]?bits?)?$`)
	bits32    = lazy.Regexp(`\b32(bits?)?\b`)
	macName   = lazy.Regexp(`^mac(\d|-m\d).*\.metal$`)
	// EC2's x86 families that have one thread a core: the oldest, those for HPC, and AMD's from the seventh
	// generation on, whose processors are named here too.
	oneThreadFamily    = lazy.Regexp(`^(t[12]|m[12]|c1|hpc\w+|[a-z]+[7-9]a[a-z]*)\.`)
	oneThreadProcessor = lazy.Regexp(`epyc 9r(14|45)`)
)

// archIn returns the architecture that some word of a text tells, or "".
func archIn(text string) string {
	for _, word := range archWords {
		if word.pattern().MatchString(text) {
			return word.arch
		}
	}
	return ""
}

// ParseArch gives the spellings of an architecture one name. A name that it does not know stays as it is,
// so that it mixes with no other, and "64-bit" and the like give "".
func ParseArch(text string) string {
	text = table.Key(text)
	switch arch := archIn(text); {
	case bitsAlone().MatchString(text) || table.IsMissing([]byte(text)):
		return ""
	case arch == "":
		return text
	case strings.HasSuffix(text, "mac"):
		return arch + macSuffix
	default:
		return withBits(arch, text)
	}
}

// withBits narrows an architecture if the text says that it has 32 bits only.
func withBits(arch, text string) string {
	if narrow, has := map[string]string{x86: "i386", arm: "arm32"}[arch]; has && bits32().MatchString(text) && !strings.Contains(text, "64") {
		return narrow
	}
	return arch
}

// archOfType returns a type's architecture from the cells that may tell it, or "".
func archOfType(name, archCell, processor string) string {
	arch, processor := ParseArch(archCell), table.Key(processor)
	if arch == "" {
		arch = withBits(archIn(processor), table.Key(archCell))
	}
	if (arch == x86 || arch == arm) && (strings.Contains(processor, "apple") || macName().MatchString(table.Key(name))) {
		arch += macSuffix
	}
	return arch
}

// threadsOfType returns how many of a type's vCPUs share a core, or 0 if its row does not tell.
func threadsOfType(name, arch, processor string, vCPUs int) int {
	switch arch = strings.TrimSuffix(arch, macSuffix); {
	case arch == arm:
		return 1
	case arch != x86:
		return 0
	case vCPUs%2 == 1 || oneThreadFamily().MatchString(table.Key(name)) || oneThreadProcessor().MatchString(table.Key(processor)):
		return 1
	}
	return 2
}
