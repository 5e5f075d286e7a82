package openstack

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"

	"opsmesh/engines/supervise"
	"opsmesh/fsm/core"
)

// credentials are one way into a cloud.
type credentials struct {
	auth     gophercloud.AuthOptions
	endpoint gophercloud.EndpointOpts
	tls      *tls.Config
}

// readCredentials takes the named entry of clouds.yaml, or else what the environment says.
func readCredentials(cloud string) (c credentials, err error) {
	options := []clouds.ParseOption{clouds.WithCloudName(cmp.Or(cloud, os.Getenv("OS_CLOUD")))}
	if cloud == "" && os.Getenv("OS_CLOUD") == "" {
		if os.Getenv("OS_AUTH_URL") == "" {
			return c, errors.New("no OpenStack credentials were found: give every server an openrc's variables, or " +
				"a clouds.yaml")
		}
		options = []clouds.ParseOption{clouds.WithCloudName("environment"),
			clouds.WithCloudsYAML(strings.NewReader(environmentAsCloud()))}
	}
	err = supervise.Recover(func() (err error) {
		c.auth, c.endpoint, c.tls, err = clouds.Parse(options...)
		return err
	})
	if _, panicked := errors.AsType[*supervise.Panic](err); panicked { // as gophercloud does without an auth section
		return c, fmt.Errorf("reading the OpenStack credentials: does the entry in clouds.yaml lack auth? %w", err)
	} else if err != nil {
		return c, fmt.Errorf("reading the OpenStack credentials: %w", err)
	}
	c.auth = unambiguous(c.auth)
	return c, nil
}

// environmentAsCloud spells an openrc as a clouds.yaml, since gophercloud's own reader of the environment knows
// neither tokens nor the domain variables that an ordinary openrc has.
func environmentAsCloud() string {
	auth := map[string]string{}
	for _, key := range []string{
		"auth_url", "username", "user_id", "password", "token", "project_name", "project_id", "trust_id",
		"domain_name", "domain_id", "user_domain_name", "user_domain_id", "project_domain_name", "project_domain_id",
		"application_credential_id", "application_credential_name", "application_credential_secret",
	} {
		auth[key] = os.Getenv("OS_" + strings.ToUpper(key))
	}
	auth["project_name"] = cmp.Or(auth["project_name"], os.Getenv("OS_TENANT_NAME"))
	auth["project_id"] = cmp.Or(auth["project_id"], os.Getenv("OS_TENANT_ID"))
	type entry struct {
		Auth   map[string]string `json:"auth"`
		Verify bool              `json:"verify"`
	}
	insecure, _ := strconv.ParseBool(os.Getenv("OS_INSECURE")) // anything else verifies
	return string(core.JSON(map[string]map[string]entry{"clouds": {"environment": {auth, !insecure}}}))
}

// unambiguous keeps one of each thing that is given twice, which the openstack command allows and gophercloud does
// not. What can be renewed wins over a token.
func unambiguous(auth gophercloud.AuthOptions) gophercloud.AuthOptions {
	switch {
	case auth.ApplicationCredentialSecret != "":
		auth.Password, auth.TokenID = "", ""
	case auth.Password != "":
		auth.TokenID, auth.ApplicationCredentialID, auth.ApplicationCredentialName = "", "", ""
	}
	if scope := auth.Scope; scope != nil && scope.ProjectName != "" {
		scope.DomainID, scope.DomainName = oneDomain(scope.DomainID, scope.DomainName)
	}
	switch {
	case auth.TokenID != "":
		auth.Username, auth.UserID, auth.DomainID, auth.DomainName = "", "", "", ""
	case auth.UserID != "":
		auth.Username, auth.DomainID, auth.DomainName = "", "", ""
	default:
		auth.DomainID, auth.DomainName = oneDomain(auth.DomainID, auth.DomainName)
	}
	return auth
}

func oneDomain(id, name string) (string, string) {
	if id == "" && name != "" {
		return "", name
	}
	return cmp.Or(id, "default"), ""
}
