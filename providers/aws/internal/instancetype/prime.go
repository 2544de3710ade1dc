package instancetype

import (
	"context"
	"errors"
	"sync"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
)

// Prime reads, once, what a catalogue needs that a class's status does not hold. A new leader
// plans before it has resolved every class, and would pass over reservations and placement groups.
func (l *Live) Prime(ctx context.Context, class *awsv1.EC2NodeClass) {
	l.mu.Lock()
	if l.primed[class.Name] == nil {
		l.primed = lo.Assign(l.primed, map[string]*sync.Once{class.Name: {}})
	}
	once := l.primed[class.Name]
	l.mu.Unlock()
	once.Do(func() {
		var reservations, group error
		if len(class.Status.CapacityReservations) > 0 {
			_, reservations = l.Reservations.Resolve(ctx, class.Spec.CapacityReservationSelectorTerms)
		}
		if selector := class.Spec.PlacementGroupSelector; selector != nil {
			_, group = l.Groups.Resolve(ctx, *selector)
		}
		if err := errors.Join(reservations, group); err != nil {
			log.FromContext(ctx).Error(err, "Planning without what the class has yet to resolve", "EC2NodeClass", class.Name)
		}
	})
}
