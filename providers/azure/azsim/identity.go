package azsim

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"os"
	"path/filepath"

	"github.com/samber/lo"
)

// federatedToken stands for the ServiceAccount's, which Entra ID exchanges for accessToken.
const federatedToken, accessToken = "dummy-federated-token", "dummy-access-token"

// Environment returns the variables that lead an unmodified dovetail-azure to the simulator, as a cloud of its own with a workload
// identity. It writes the files that they name into dir. Only on Linux does Go take a certificate from such a variable.
func (a *Azure) Environment(dir string) ([]string, error) {
	var errs []error
	file := func(name string, content []byte) string {
		errs = append(errs, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	url := a.secure.URL
	return []string{
		"SSL_CERT_FILE=" + file("azure.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.secure.Certificate().Raw})),
		"AZURE_ENVIRONMENT_FILEPATH=" + file("azure.json", lo.Must(json.Marshal(map[string]string{
			"resourceManagerEndpoint": url, "activeDirectoryEndpoint": url, "tokenAudience": url,
		}))),
		"AZURE_FEDERATED_TOKEN_FILE=" + file("azure.token", []byte(federatedToken)), "AZURE_TENANT_ID=tenant", "AZURE_CLIENT_ID=client",
		"RETAIL_PRICES_URL=" + url + "/prices",
	}, errors.Join(errs...)
}

func describeTenant(r *http.Request) reply {
	tenant := origin(r) + "/" + r.PathValue("tenant")
	return answer(http.StatusOK, map[string]string{
		"issuer": tenant + "/v2.0", "authorization_endpoint": tenant + "/oauth2/v2.0/authorize", "token_endpoint": tenant + "/oauth2/v2.0/token",
	})
}

func issueToken(r *http.Request) reply {
	if r.FormValue("client_assertion") != federatedToken {
		return answer(http.StatusUnauthorized, map[string]string{"error": "invalid_client"})
	}
	return answer(http.StatusOK, struct {
		Token   string `json:"access_token"`
		Seconds int    `json:"expires_in"`
	}{accessToken, 3600})
}

// signedIn is true of any call over plain HTTP, which tests make in their own process.
func signedIn(r *http.Request) bool {
	return r.TLS == nil || r.Header.Get("Authorization") == "Bearer "+accessToken
}

// origin is the scheme and host by which the request came.
func origin(r *http.Request) string { return lo.Ternary(r.TLS == nil, "http://", "https://") + r.Host }
