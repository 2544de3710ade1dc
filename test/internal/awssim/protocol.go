package awssim

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// service is a set of actions and their wire format.
type service struct {
	actions map[string]action
	write   func(w http.ResponseWriter, action string, result reply, err error)
	// denial is the error code for a call that the policy does not allow.
	denial    string
	throttles bool
}

var (
	ec2Service = service{write: writeEC2, denial: "UnauthorizedOperation", throttles: true, actions: map[string]action{
		"CreateFleet":                   (*Simulator).createFleet,
		"CreateLaunchTemplate":          (*Simulator).createLaunchTemplate,
		"CreateTags":                    (*Simulator).createTags,
		"DeleteLaunchTemplate":          (*Simulator).deleteLaunchTemplate,
		"DescribeCapacityReservations":  (*Simulator).describeReservations,
		"DescribeInstanceStatus":        (*Simulator).describeInstanceStatus,
		"DescribePlacementGroups":       (*Simulator).describePlacementGroups,
		"DescribeImages":                (*Simulator).describeImages,
		"DescribeInstanceTypeOfferings": (*Simulator).describeOfferings,
		"DescribeInstanceTypes":         (*Simulator).describeInstanceTypes,
		"DescribeInstances":             (*Simulator).describeInstances,
		"DescribeLaunchTemplates":       (*Simulator).describeLaunchTemplates,
		"DescribeSecurityGroups":        (*Simulator).describeSecurityGroups,
		"DescribeSpotPriceHistory":      (*Simulator).describeSpotPrices,
		"DescribeSubnets":               (*Simulator).describeSubnets,
		"TerminateInstances":            (*Simulator).terminateInstances,
	}}
	iamService = service{write: writeIAM, denial: "AccessDenied", actions: map[string]action{
		"AddRoleToInstanceProfile":      (*Simulator).addRole,
		"CreateInstanceProfile":         (*Simulator).createProfile,
		"DeleteInstanceProfile":         (*Simulator).deleteProfile,
		"GetInstanceProfile":            (*Simulator).getProfile,
		"ListInstanceProfiles":          (*Simulator).listProfiles,
		"RemoveRoleFromInstanceProfile": (*Simulator).removeRole,
		"TagInstanceProfile":            (*Simulator).tagProfile,
	}}
	// The services that speak JSON have no action's name in common.
	jsonServices = service{write: writeJSON, denial: "AccessDeniedException", actions: map[string]action{
		"DescribeCluster":    (*Simulator).describeCluster,
		"GetParameter":       (*Simulator).getParameter,
		"GetManagedResource": (*Simulator).getManagedResource,
		"GetProducts":        (*Simulator).getProducts,
		"GetQueueUrl":        (*Simulator).getQueueURL,
		"ReceiveMessage":     (*Simulator).receiveMessage,
		"DeleteMessage":      (*Simulator).deleteMessage,
	}}
)

type call struct {
	service service
	action  string
	params  params
}

const iamVersion = "2010-05-08"

func (c call) dryRun() bool { return c.params.get("DryRun") == "true" }

func decode(r *http.Request) (call, error) {
	if name, ok := strings.CutPrefix(r.URL.Path, "/clusters/"); ok {
		// A path below the cluster's is another of EKS's actions.
		name, below, _ := strings.Cut(name, "/")
		return call{jsonServices, cmp.Or(below, "DescribeCluster"), params{values: url.Values{"Name": {name}}}}, nil
	}
	if arn, ok := strings.CutPrefix(r.URL.Path, "/managedresources/"); ok {
		return call{jsonServices, "GetManagedResource", params{values: url.Values{"Name": {arn}}}}, nil
	}
	if _, action, ok := strings.Cut(r.Header.Get("X-Amz-Target"), "."); ok {
		// Only once the body is read to its end does net/http notice a caller that has gone.
		text, err := io.ReadAll(r.Body)
		var body map[string]any
		err = errors.Join(err, json.Unmarshal(text, &body))
		values := url.Values{}
		flatten(values, "", body)
		return call{jsonServices, action, params{values}}, err
	}
	err := r.ParseForm()
	c := call{ec2Service, r.Form.Get("Action"), params{values: r.Form}}
	if r.Form.Get("Version") == iamVersion {
		c.service = iamService
	}
	return c, err
}

// flatten names JSON's values as the query protocol would.
func flatten(into url.Values, prefix string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			flatten(into, prefix+name+".", field)
		}
	case []any:
		for i, item := range value {
			flatten(into, fmt.Sprintf("%s%d.", prefix, i+1), item)
		}
	default:
		into.Set(strings.TrimSuffix(prefix, "."), fmt.Sprint(value))
	}
}

type apiError struct {
	Code    string
	Message string
}

func (e *apiError) Error() string { return e.Code + ": " + e.Message }

func fail(code, format string, args ...any) error {
	return &apiError{code, fmt.Sprintf(format, args...)}
}

func asAPIError(err error) *apiError {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	return &apiError{"InvalidRequest", err.Error()}
}

func (e *apiError) status() int {
	switch e.Code {
	case "DryRunOperation":
		return http.StatusPreconditionFailed
	case "UnauthorizedOperation", "AccessDenied", "AccessDeniedException":
		return http.StatusForbidden
	case "AuthFailure":
		return http.StatusUnauthorized
	case "RequestLimitExceeded", "Unavailable":
		return http.StatusServiceUnavailable
	case "InternalError", "InsufficientInstanceCapacity":
		return http.StatusInternalServerError
	case "NoSuchEntity", "ResourceNotFoundException":
		return http.StatusNotFound
	case "EntityAlreadyExists", "DeleteConflict", "LimitExceeded":
		return http.StatusConflict
	default:
		return http.StatusBadRequest
	}
}

func element(name string) xml.StartElement { return xml.StartElement{Name: xml.Name{Local: name}} }

func writeXML(w http.ResponseWriter, status int, root string, body reply) {
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).EncodeElement(body, element(root))
}

func writeEC2(w http.ResponseWriter, action string, result reply, err error) {
	if err != nil {
		failure := asAPIError(err)
		writeXML(w, failure.status(), "Response", struct {
			Error *apiError `xml:"Errors>Error"`
		}{failure})
		return
	}
	writeXML(w, http.StatusOK, action+"Response", result)
}

func writeIAM(w http.ResponseWriter, action string, result reply, err error) {
	if err != nil {
		failure := asAPIError(err)
		writeXML(w, failure.status(), "ErrorResponse", struct{ Error *apiError }{failure})
		return
	}
	writeXML(w, http.StatusOK, action+"Response", struct{ Result named }{named{action + "Result", result}})
}

// named is an XML element whose name is known only at run time.
type named struct {
	name string
	body reply
}

func (n named) MarshalXML(encoder *xml.Encoder, _ xml.StartElement) error {
	return encoder.EncodeElement(n.body, element(n.name))
}

func writeJSON(w http.ResponseWriter, _ string, result reply, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		failure := asAPIError(err)
		w.Header().Set("X-Amzn-ErrorType", failure.Code)
		w.WriteHeader(failure.status())
		result = map[string]string{"__type": failure.Code, "message": failure.Message}
	}
	_ = json.NewEncoder(w).Encode(result)
}
