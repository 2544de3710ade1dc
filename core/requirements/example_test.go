package requirements_test

import (
	"fmt"

	v1 "github.com/dovetail-autoscaler/dovetail/core/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/core/requirements"
)

func ExampleFromAPI() {
	set := requirements.FromAPI([]v1.Requirement{
		{Key: "cores", Operator: "Gt", Values: []string{"2"}},
		{Key: "cores", Operator: "NotIn", Values: []string{"8"}},
	}, nil)
	fmt.Println(set.Allows("cores", "4"), set.Allows("cores", "8"), set.Allows("shape", "oak"))
	fmt.Println(set.Matches(map[string]string{"cores": "4"}), set.Matches(map[string]string{"shape": "oak"}))
	// Output:
	// true false true
	// true false
}
