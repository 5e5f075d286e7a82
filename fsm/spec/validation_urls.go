package spec

import (
	"fmt"
	"slices"
	"strings"

	"opsmesh/fsm/conceal"
	"opsmesh/fsm/secret"
)

// ShownURL gives a target or an IP echo as readers and results show it, with any credential masked.
func ShownURL(url string) string {
	if strings.Contains(url, "://") {
		return conceal.RedactURLs(url, conceal.Login)
	}
	return strings.TrimPrefix(ShownURL("https://"+url), "https://")
}

// urls lists what may hold a credential. The Validation may be nil.
func (v *Validation) urls() (urls []*string) {
	if v == nil {
		return nil
	}
	for i := range v.IPEcho {
		urls = append(urls, &v.IPEcho[i])
	}
	for i := range v.Targets {
		urls = append(urls, &v.Targets[i].URL)
	}
	return urls
}

// HasCredentials reports whether its validators are given a secret.
func (v *Validation) HasCredentials() bool {
	return slices.ContainsFunc(v.urls(), func(url *string) bool { return ShownURL(*url) != *url })
}

// unmask puts back the credentials of URLs that were read from the applied Validation, which may be nil.
func (v *Validation) unmask(applied *Validation) error {
	whole := map[string]string{}
	for _, url := range applied.urls() {
		whole[ShownURL(*url)] = *url
	}
	for _, url := range v.urls() {
		if !strings.Contains(*url, secret.Mask) {
			continue
		} else if whole[*url] == "" {
			return fmt.Errorf("%s has %s for a credential, and the applied Validation has no such URL: write it out",
				*url, secret.Mask)
		}
		*url = whole[*url]
	}
	return nil
}
