package awssim

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// getProducts is the Pricing API's. It has the table's Linux on-demand prices.
func (s *Simulator) getProducts(p params) (reply, error) {
	terms := lo.SliceToMap(p.structs("Filters"), func(f params) (string, string) { return f.get("Field"), f.get("Value") })
	products := lo.FilterMap(s.types.rows, func(t instanceType, _ int) (string, bool) {
		family := lo.Ternary(strings.Contains(t["name"], ".metal"), "Compute Instance (bare metal)", "Compute Instance")
		return fmt.Sprintf(`{"product":{"attributes":{"instanceType":%q}},"terms":{"OnDemand":{"S.T":{"priceDimensions":{"S.T.R":{"pricePerUnit":{"USD":"%.10f"}}}}}}}`,
			t["name"], t.float("price")), terms["regionCode"] == Region && terms["productFamily"] == family
	})
	const pageSize = 100
	start := p.number("NextToken")
	return struct {
		PriceList []string
		NextToken string `json:",omitempty"`
	}{lo.Slice(products, start, start+pageSize), lo.Ternary(start+pageSize < len(products), strconv.Itoa(start+pageSize), "")}, nil
}
