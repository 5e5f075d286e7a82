package runner

import "encoding/base64"

const (
	// minBase64 keeps the encoding of a short value from matching by chance.
	minBase64 = 5
	// minWrapped is the shortest line at whose end a program breaks Base64.
	minWrapped = 60
)

// base64Forms gives, for each place in a group of three bytes at which text may start, the characters of its
// encoding that do not depend on its neighbours.
func base64Forms(text string) (forms [][]byte) {
	for shift := range 3 {
		encoded := base64.RawStdEncoding.AppendEncode(nil, append(make([]byte, shift), text...))
		if form := encoded[(shift*8+5)/6 : (shift+len(text))*8/6]; len(form) >= minBase64 {
			forms = append(forms, form)
		}
	}
	return forms
}

// unwrap gives data with wrapped Base64 joined and in the standard alphabet, and where each byte of that stood.
func unwrap(data []byte) (joined []byte, places []int32) {
	joined, places = make([]byte, 0, len(data)), make([]int32, 0, len(data))
	run := 0
	for i, b := range data {
		switch b {
		case '-':
			b = '+'
		case '_':
			b = '/'
		}
		wrapped := run >= minWrapped && (b == '\r' || b == '\n')
		switch {
		case isAlphanumeric(b) || b == '+' || b == '/':
			run++
		case b != '\r':
			run = 0
		}
		if !wrapped {
			joined, places = append(joined, b), append(places, int32(i))
		}
	}
	return joined, places
}
