// Package reservation resolves a class's capacity reservations, and counts the room left in them.
package reservation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	awsv1 "github.com/dovetail-autoscaler/dovetail/providers/aws/apis/v1"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
)

// Values in a reservation's status.
const (
	TypeBlock     = "capacity-block"
	StateExpiring = "expiring"
)

// blockNotice leaves ten minutes to drain before EC2 starts to terminate a block's instances.
const blockNotice = 40 * time.Minute

// Room is what a class's status does not hold of a reservation.
type Room struct {
	Left    int64
	Tenancy string
}

// Book is safe for concurrent use. A reservation that it has not read has no room.
type Book struct {
	API   ec2.DescribeCapacityReservationsAPIClient
	Clock clock.PassiveClock

	mu    sync.Mutex
	rooms map[string]Room
}

// Resolve returns the active reservations that match any term, by ID, and reads their room.
func (b *Book) Resolve(ctx context.Context, terms []awsv1.CapacityReservationSelectorTerm) ([]awsv1.CapacityReservation, error) {
	found, rooms := map[string]awsv1.CapacityReservation{}, map[string]Room{}
	for _, term := range terms {
		// A term such as `tags: {}` passes admission, and must not select the whole account.
		if term.ID == "" && len(term.Tags) == 0 && term.InstanceMatchCriteria == "" {
			continue
		}
		fields := map[string]string{"state": "active", "owner-id": term.OwnerID, "instance-match-criteria": term.InstanceMatchCriteria}
		pages := ec2.NewDescribeCapacityReservationsPaginator(b.API, &ec2.DescribeCapacityReservationsInput{
			CapacityReservationIds: lo.Compact([]string{term.ID}), Filters: sdk.Selector(term.Tags, fields),
		})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if sdk.Code(err) == "InvalidCapacityReservationId.NotFound" {
				break
			}
			if err != nil {
				return nil, fmt.Errorf("describing capacity reservations: %w", err)
			}
			for _, r := range page.CapacityReservations {
				id := aws.ToString(r.CapacityReservationId)
				found[id], rooms[id] = b.statusOf(r), Room{int64(aws.ToInt32(r.AvailableInstanceCount)), string(r.Tenancy)}
			}
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.rooms = lo.Assign(b.rooms, rooms)
	return slices.SortedFunc(maps.Values(found), func(a, b awsv1.CapacityReservation) int { return cmp.Compare(a.ID, b.ID) }), nil
}

func (b *Book) statusOf(r types.CapacityReservation) awsv1.CapacityReservation {
	status := awsv1.CapacityReservation{
		ID: aws.ToString(r.CapacityReservationId), AvailabilityZone: aws.ToString(r.AvailabilityZone),
		InstanceType: aws.ToString(r.InstanceType), OwnerID: aws.ToString(r.OwnerId),
		InstanceMatchCriteria: string(r.InstanceMatchCriteria), Interruptible: aws.ToBool(r.Interruptible),
		ReservationType: cmp.Or(string(r.ReservationType), "default"), State: "active",
	}
	if r.EndDate != nil {
		status.EndTime = new(metav1.NewTime(r.EndDate.Truncate(time.Second)))
	}
	if Expiring(status, b.Clock.Now()) {
		status.State = StateExpiring
	}
	return status
}

// Expiring reports whether the reservation is a block whose instances EC2 is about to terminate.
func Expiring(r awsv1.CapacityReservation, now time.Time) bool {
	return r.ReservationType == TypeBlock && r.EndTime != nil && !now.Before(r.EndTime.Add(-blockNotice))
}

// Rooms returns the room in each of a class's reservations. A nil Book knows of none.
func (b *Book) Rooms(class *awsv1.EC2NodeClass) map[string]Room {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return lo.SliceToMap(class.Status.CapacityReservations, func(r awsv1.CapacityReservation) (string, Room) { return r.ID, b.rooms[r.ID] })
}

// Left returns how many more instances the reservation has room for.
func (b *Book) Left(id string) int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.rooms[id].Left
}

// Spend counts one launch, until the reservation is next read.
func (b *Book) Spend(id string) { b.change(id, func(left int64) int64 { return max(left-1, 0) }) }

// Exhaust counts the reservation as full, until it is next read.
func (b *Book) Exhaust(id string) { b.change(id, func(int64) int64 { return 0 }) }

func (b *Book) change(id string, to func(left int64) int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if room, read := b.rooms[id]; read {
		b.rooms[id] = Room{to(room.Left), room.Tenancy}
	}
}
