package plain

import "testing"

func TestTextCannotDriveTheTerminal(t *testing.T) {
	for text, want := range map[string]string{
		"Привет 世界 👩‍🚀":                "Привет 世界 👩‍🚀",
		"\x1b[31mred\x1b[0m":           "red",
		"\x1b]52;c;eA==\x07":           "␛]52;c;eA==␇",
		"\x1b[2Jwiped":                 "␛[2Jwiped",
		"a\r\nb\tc":                    "a  b c",
		"\u009b2J \x9b \u202eevil\x7f": "�2J � �evil�",
	} {
		if got := Line(text); got != want {
			t.Errorf("%q shows as %q, want %q", text, got, want)
		}
	}
	if got := Lines("a\r\nb\rc\td"); got != "a\nb\nc\td" {
		t.Errorf("lines show as %q", got)
	}
}
