package job

import "testing"

// The value is the start of the SHA-256 of the bytes that the format gives, as computed by Python.
func TestFingerprintsNeverChange(t *testing.T) {
	got := newFingerprint("x").integers("i", 1, -2).numbers("n", 0.5).texts("t", "a", "bc").flags("f", true, false).String()
	if want := "86a7f1f835c173f3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
