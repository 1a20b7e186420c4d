package token

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/covey-ml/covey/internal/testenv"
)

var cases = []struct{ text, want string }{
	{"", ""},
	{" \t,. ", ""},
	{"The quick, brown FOX.", "the quick brown fox"},
	{"internationalisation misunderstands eightchr", "internationalisation misunderstands eightchr"},
	{"Don't, don’t, don´t, don`t 'quote' dogs' 80's", "don't don't don't don't quote dogs 80's"},
	{"well-known and/or new_york _private_ o_O", "well known and or new_york private o_o"},
	{"sooooo gooood abcdefggg absolutelyyyy NOOoo ñññ", "soo good abcdefgg absolutelyy noo ññ"},
	{"what?! no!!!! hm.. well..... so…", "what ? ! no !! hm ... well ... so ..."},
	{"$5 £££ 20% C++ C# a=b ¿qué? لماذا؟", "$ 5 ££ 20 % c ++ c # a = b ¿ qué ? لماذا ?"},
	{"3.14 1,000 10:30 1,2,3 2day b4 1000 v1.2", "3.14 1,000 10:30 1 2 3 2day b4 1000 v1.2"},
	{"call 09061701461now ref12345 3.14159265", "call <digits:11> now ref <digits:5> 3 <digits:8>"},
	{"٢٠٢٤ १२३४५ ２０２４", "2024 <digits:5> 2024"},
	{"a &amp; b &lt;3 &quot;c&quot; it&#39;s it&#x2019;s it&apos;s", "a & b <3 c it's it's it's"},
	{"&Eacute;t&eacute;&nbsp;x &AMP; AT&T; &#; &#xD800; &bogus;", "été x & at & t & # & xd800 & bogus"},
	{"see HTTP://Example.com/a?b=c&d=e#f, ok", "see <url> ok"},
	{"(https://example.org/wiki/Köln)! www.example.de example.com. bit.ly/x", "<url> ! <url> <url> <url>"},
	{"look...http://example.com/a look-http://example.com example.co.uk", "look ... <url> look <url> <url>"},
	{"http://example.com/a很好", "<url> 很 好"},
	{"done.it works e.g. this", "done it works e g this"},
	{"first.last+tag@mail.example.org, 12345678@example.com. me@home", "<email> <email> me @ home"},
	{"@Some_One: hi .@josé's @ noon", "<user> hi <user> s @ noon"},
	{"#MondayMotivation #1 #日本", "mondaymotivation 1 日 本"},
	{"<url> <digits:5>", "url digits 5"},
	{":-) :D ;) <3 :'( =P :/ :o) :-| :))))) <3333 </3 (:", ":-) :d ;) <3 :'( =p :/ :o) :-| :)) <33 </3 (:"},
	{"great:)thanks ^^ ^_^ -____- >.< ;_;", "great :) thanks ^^ ^_^ -_- >.< ;_;"},
	{"note:done c:/temp x=3 f(a): n<30 to:(see", "note done c temp x = 3 f a n 30 to see"},
	{"ok👍🏽❤️❤ 😂😂😂😂", "ok 👍🏽 ❤ ❤ 😂 😂"},
	{"👨\u200d👩\u200d👧 🏳️\u200d🌈 👍👍🏽 👍\u200dx", "👨\u200d👩\u200d👧 🏳\u200d🌈 👍 👍🏽 👍 x"},
	{"🇩🇪🇫🇷 🏴\U000e0067\U000e0062\U000e007f", "🇩🇪 🇫🇷 🏴\U000e0067\U000e0062\U000e007f"},
	{"Café Cafe\u0301 ＣＡＦÉ ﬁn 𝐁𝐨𝐥𝐝 Brand™", "café café café fin bold brand tm"},
	{"ΟΔΟΣ οδος İz I\u0307z J\u030c ǰ Привет", "οδοσ οδοσ iz iz ǰ ǰ привет"},
	{"東京タワーへGo。ｶﾞ", "東 京 タ ワ ー へ go ガ"},
	{"กินข้าว", "กิ น ข้ า ว"},
	{"한국어 문장", "한국어 문장"},
	{"हिन्दी भाषा। مَرْحَبًا جمــيل می\u200cروم", "हिन्दी भाषा مَرْحَبًا جميل میروم"},
	{"soft\u00adhyphen zero\u200bwidth \ufeffmark", "softhyphen zero width mark"},
	{"bad\xffbyte nul\x00here esc\x1b c1\u0085x \u0301y \xe2\x82", "bad byte nul here esc c1 x y"},
}

func split(text string) string {
	joined, _ := new(Tokenizer).Split([]byte(text))
	return string(joined)
}

func TestSplit(t *testing.T) {
	for _, c := range cases {
		if got := split(c.text); got != c.want {
			t.Errorf("%q\n got %q\nwant %q", c.text, got, c.want)
		}
	}
}

func TestSplitDoesNotAllocateOnceWarm(t *testing.T) {
	var tokenizer Tokenizer
	for _, c := range cases {
		text := []byte(c.text)
		tokenizer.Split(text)
		if n := testing.AllocsPerRun(5, func() { tokenizer.Split(text) }); n != 0 {
			t.Errorf("%q allocates %v times", text, n)
		}
	}
}

// checkProperties holds for any text.
func checkProperties(t *testing.T, tokenizer *Tokenizer, text []byte) {
	t.Helper()
	original := bytes.Clone(text)
	joined, ends := tokenizer.Split(text)
	got := string(joined)
	tokens := strings.FieldsFunc(got, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	if !utf8.Valid(joined) || strings.Join(tokens, " ") != got || len(tokens) != len(ends) || !bytes.Equal(text, original) {
		t.Fatalf("%q gave %q with ends %v", original, got, ends)
	}
	end := -1
	for i, token := range tokens {
		if end += 1 + len(token); int(ends[i]) != end {
			t.Fatalf("%q gave %q with ends %v", text, got, ends)
		}
	}
	if slow := splitSlowly(text); slow != got {
		t.Fatalf("%q gave %q, but %q without the fast path", text, got, slow)
	}
	n := 1 + len(text)%3
	var want, runs []string
	for i := range tokens {
		want = append(want, strings.Join(tokens[i:min(i+n, len(tokens))], " "))
	}
	tokenizer.pieces(text, n, len(text)%5, func(p Piece) bool {
		for i, start := 0, int32(0); i < p.Starts; i, start = i+1, p.Ends[i]+1 {
			runs = append(runs, string(p.Joined[start:p.Ends[min(i+n, len(p.Ends))-1]]))
		}
		return true
	})
	if !slices.Equal(runs, want) {
		t.Fatalf("%q has the runs %q, but %q in pieces", text, want, runs)
	}
}

func splitSlowly(text []byte) string {
	var t Tokenizer
	t.clean(append(bytes.Clone(text), " \u00a0"...))
	for i := 1; i < len(t.text)-padding; {
		i = t.next(i)
	}
	return strings.TrimSuffix(string(t.joined), " ")
}

func randomText(rng *rand.Rand) []byte {
	var text []byte
	for range rng.IntN(12) {
		source := cases[rng.IntN(len(cases))].text
		start := rng.IntN(len(source) + 1)
		text = append(text, source[start:min(len(source), start+rng.IntN(12))]...)
	}
	return text
}

func TestPropertiesOfRandomText(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var tokenizer Tokenizer
	for range 30000 {
		checkProperties(t, &tokenizer, randomText(rng))
	}
}

// Long runs of marks and characters that decompose into several are where normalizers go wrong.
func TestRandomMarksAndLigatures(t *testing.T) {
	alphabet := []rune("aeJ \u0301\u0323\u0344\u030cﬁﷺ㌀㈝ｶﾞ각\u1100\u1161\u11a8ㄳำ\u0f73\u0f77\u0b47\u0b3e½ẛ👍\u200d")
	rng := rand.New(rand.NewPCG(1, 2))
	var tokenizer Tokenizer
	for range 3000 {
		var text string
		for range rng.IntN(8) {
			text += strings.Repeat(string(alphabet[rng.IntN(len(alphabet))]), 1+rng.IntN(8)/7*rng.IntN(40))
		}
		checkProperties(t, &tokenizer, []byte(text))
		if normal := norm.NFKC.String(text); !strings.Contains(normal, norm.GraphemeJoiner) && split(normal) != split(text) {
			t.Fatalf("%+q gives %+q, but in NFKC %+q", text, split(text), split(normal))
		}
	}
}

func TestEquivalentSpellingsAgree(t *testing.T) {
	for r := range rune(0x30000) {
		text := "a" + string(r) + "\u0301b"
		if classOf(r) == unusable || norm.NFKD.IsNormalString(text) || strings.ContainsRune("´\u1ffd™℠", r) {
			continue
		}
		for _, form := range []norm.Form{norm.NFC, norm.NFD, norm.NFKC, norm.NFKD} {
			if got, want := split(form.String(text)), split(text); got != want {
				t.Errorf("%U gives %+q, but %+q in form %d", r, want, got, form)
			}
		}
	}
}

// Stored models rely on this digest. If a change to the code or to Go's Unicode tables moves it,
// restore the old tokens, or add a version beside this one.
func TestTokensOfThisVersionNeverChange(t *testing.T) {
	var tokenizer Tokenizer
	digest := sha256.New()
	for r := range unicode.MaxRune + 1 {
		if r < 0x32400 || r>>12 == 0xe0 {
			joined, _ := tokenizer.Split([]byte("a" + string(r) + "b " + string(r)))
			digest.Write(joined)
		}
	}
	const want = "1:2cbb3ee8cf7a3387"
	if got := fmt.Sprintf("%d:%x", Version, digest.Sum(nil)[:8]); got != want {
		t.Errorf("the digest is %s; want %s", got, want)
	}
}

// A scanner that looks far ahead again and again would take hours on these.
func TestLongRepetitiveText(t *testing.T) {
	const n = 200_000
	for unit, want := range map[string]int{"a.": n, "a-1": n + 1, "a@": 2 * n, ":": 0, "-_": n / 2, "é": 1, "😂": 2, "1,": n, "&": 1} {
		if _, ends := new(Tokenizer).Split(bytes.Repeat([]byte(unit), n)); len(ends) != want {
			t.Errorf("%q repeated gave %d tokens; want %d", unit, len(ends), want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for _, c := range cases {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, text []byte) { checkProperties(t, new(Tokenizer), text) })
}

func BenchmarkTweets(b *testing.B) {
	data, err := os.ReadFile(testenv.Data(b, "sentiment140/positive.txt"))
	if err != nil {
		b.Fatal(err)
	}
	lines := bytes.Split(data, []byte("\n"))
	b.SetBytes(int64(len(data)))
	var tokenizer Tokenizer
	for b.Loop() {
		for _, line := range lines {
			tokenizer.Split(line)
		}
	}
}

func TestTheFastPathOfCleaningAgreesWithItsSteps(t *testing.T) {
	var fast, steps Tokenizer
	random, independent := rand.New(rand.NewPCG(1, 1)), []rune("Ae <=&;")
	for r := rune(utf8.RuneSelf); r < 0x1fb00; r++ {
		if independentForm(r) == 0 {
			continue
		}
		// The neighbours are a letter, a jamo and a syllable that compose with much, and any earlier character.
		independent = append(independent, r)
		text := []byte(string([]rune{'A', r, 'ᄀ', r, '가', r, independent[random.IntN(len(independent))], r, r}))
		fast.clean(text)
		if steps.cleanInSteps(text); !bytes.Equal(fast.text, steps.text) {
			t.Fatalf("%+q is cleaned to %+q, and in steps to %+q", text, fast.text, steps.text)
		}
	}
	if !slices.Contains(independent, 'Ä') || !slices.Contains(independent, '한') {
		t.Error("common letters miss the fast path")
	}
}
