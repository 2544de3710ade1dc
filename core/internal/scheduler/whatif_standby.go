package scheduler

import "slices"

// admitStandby binds evicted pods that are still pending, once the seats are taken, to any
// replacement of their move with room. kube-scheduler decides which of a move's pods are left
// over, and one that has no seat should not wait for the end of the drain.
func (u *usher) admitStandby(seats []string) {
	for bound := -1; len(u.result.Bindings) > bound; {
		bound = len(u.result.Bindings)
		for _, r := range u.rows {
			standby := u.nodes[r.spot].Forecast.Standby
			for i := 0; i < len(seats) && len(standby) > 0; i++ {
				for slices.Contains(standby, seats[i]) && u.bind(r, seats[i]) {
					continue
				}
			}
		}
	}
}
