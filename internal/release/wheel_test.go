package main

import "testing"

func TestVersionsFollowPEP440(t *testing.T) {
	for described, want := range map[string]string{
		"v1.2.3":                  "1.2.3",
		"v1.2.3-dirty":            "1.2.3+dirty",
		"v1.2.3-rc.1":             "1.2.3rc1",
		"v1.2.3-4-g0abc123":       "1.2.3.post4+g0abc123",
		"v1.2.3-4-g0abc123-dirty": "1.2.3.post4+g0abc123.dirty",
		"0123456":                 "0.0.0+g0123456",
		"0abc123-dirty":           "0.0.0+g0abc123.dirty",
		"My/Tag_":                 "0.0.0+gmy.tag",
	} {
		if got := pythonVersion(described); got != want {
			t.Errorf("%s is %s, want %s", described, got, want)
		}
	}
}
