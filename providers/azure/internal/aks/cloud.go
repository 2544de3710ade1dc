package aks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var clouds = map[string]cloud.Configuration{
	"": cloud.AzurePublic, "azurepubliccloud": cloud.AzurePublic, "azureusgovernmentcloud": cloud.AzureGovernment, "azurechinacloud": cloud.AzureChina,
}

const environmentFile = "AZURE_ENVIRONMENT_FILEPATH"

// CloudFromEnv returns the cloud that the file in AZURE_ENVIRONMENT_FILEPATH describes, or else the one that ARM_CLOUD names.
func CloudFromEnv() (cloud.Configuration, error) {
	if path := os.Getenv(environmentFile); path != "" {
		described, err := readCloud(path)
		if err != nil {
			return described, fmt.Errorf("%s: %s: %w", environmentFile, path, err)
		}
		return described, nil
	}
	named, known := clouds[strings.ToLower(os.Getenv("ARM_CLOUD"))]
	if !known {
		return named, fmt.Errorf("ARM_CLOUD is %q; it must be AzurePublicCloud, AzureUSGovernmentCloud or AzureChinaCloud", os.Getenv("ARM_CLOUD"))
	}
	return named, nil
}

func readCloud(path string) (cloud.Configuration, error) {
	file, err := os.Open(path)
	if err != nil {
		return cloud.Configuration{}, err
	}
	defer file.Close()
	var described struct{ ResourceManagerEndpoint, ActiveDirectoryEndpoint, TokenAudience string }
	if err := json.NewDecoder(transform.NewReader(file, unicode.BOMOverride(transform.Nop))).Decode(&described); err != nil {
		return cloud.Configuration{}, err
	}
	if err := errors.Join(checkHTTPS("resourceManagerEndpoint", described.ResourceManagerEndpoint), checkHTTPS("activeDirectoryEndpoint", described.ActiveDirectoryEndpoint)); err != nil {
		return cloud.Configuration{}, err
	}
	return cloud.Configuration{
		ActiveDirectoryAuthorityHost: described.ActiveDirectoryEndpoint,
		Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
			cloud.ResourceManager: {Endpoint: described.ResourceManagerEndpoint, Audience: cmp.Or(described.TokenAudience, described.ResourceManagerEndpoint)},
		},
	}, nil
}

func checkHTTPS(field, address string) error {
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "https" {
		return fmt.Errorf("%s is %q; it must be an https address", field, address)
	}
	return nil
}

// SignIn uses workload identity where that is set up, and otherwise the Azure CLI's user.
func SignIn(to cloud.Configuration) (azcore.TokenCredential, error) {
	if os.Getenv("AZURE_FEDERATED_TOKEN_FILE") == "" {
		return azidentity.NewAzureCLICredential(nil)
	}
	return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
		ClientOptions: azcore.ClientOptions{Cloud: to},
		// Discovery asks the public cloud about the authority, which a private one cannot.
		DisableInstanceDiscovery: os.Getenv(environmentFile) != "",
	})
}
