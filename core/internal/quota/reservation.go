package quota

import (
	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider"
	"github.com/dovetail-autoscaler/dovetail/core/internal/model"
)

// Reservation names a [cloudprovider.Allotment], by the label that pins a NodeClaim to it.
type Reservation struct{ Label, Value string }

// ReservationOf returns the reservation of an offering, which must have an Allotment.
func ReservationOf(o *cloudprovider.Offering) Reservation {
	return Reservation{o.Allotment.Label, o.Labels[o.Allotment.Label]}
}

// ReservationsLeft returns how many more nodes the reservation of each offering has room for:
//
//	the least that any of its offerings says - NodeClaims that are pinned to it and not launched
//
// The least counts because catalogues may have been read at different times.
func ReservationsLeft(reserved []*cloudprovider.Offering, nodes []*model.Node) map[Reservation]int64 {
	left := map[Reservation]int64{}
	for _, o := range reserved {
		r := ReservationOf(o)
		if least, known := left[r]; !known || o.Allotment.Left < least {
			left[r] = max(o.Allotment.Left, 0)
		}
	}
	for r := range left {
		for _, node := range nodes {
			if !node.Launched && node.Labels[r.Label] == r.Value {
				left[r] = max(left[r]-1, 0)
			}
		}
	}
	return left
}
