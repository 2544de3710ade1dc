package instance

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/samber/lo"

	"github.com/dovetail-autoscaler/dovetail/core/cloudprovider/batch"
	"github.com/dovetail-autoscaler/dovetail/providers/aws/internal/sdk"
)

const (
	unknownInstance = "InvalidInstanceID.NotFound"
	throttled       = "RequestLimitExceeded"
)

var (
	// A filter takes 200 values.
	lookupLimits      = batch.Limits{Name: "describe_instances", Idle: 20 * time.Millisecond, Timeout: 250 * time.Millisecond, Size: 200, InFlight: 4}
	terminationLimits = batch.Limits{Name: "terminate_instances", Idle: 100 * time.Millisecond, Timeout: time.Second, Size: 500, InFlight: 4}
)

func (s *Instances) startBatchers() {
	s.lookups = batch.New(lookupLimits, s.lookUpTogether)
	s.zonalLookups = batch.New(lookupLimits, s.lookUpByID)
	s.terminations = batch.New(terminationLimits, s.terminateTogether)
}

// lookUpTogether says of each ID whether EC2 lists it. Unlike a list of IDs, a filter passes over unknown ones.
func (s *Instances) lookUpTogether(ctx context.Context, ids []string) []batch.Result[bool] {
	found, err := s.describe(ctx, sdk.Filter("instance-id", lo.Uniq(ids)...))
	return presence(ids, found, err)
}

// lookUpByID is for the instances of one zone. While a zone is down, EC2 answers only calls
// that list IDs, and none in that zone. One unknown ID fails a call, so such a batch is halved.
func (s *Instances) lookUpByID(ctx context.Context, ids []string) []batch.Result[bool] {
	found, err := s.read(ctx, &ec2.DescribeInstancesInput{InstanceIds: lo.Uniq(ids)})
	if sdk.Code(err) != unknownInstance {
		return presence(ids, found, err)
	}
	if len(ids) == 1 {
		return presence(ids, nil, nil)
	}
	half := len(ids) / 2
	return slices.Concat(s.lookUpByID(ctx, ids[:half]), s.lookUpByID(ctx, ids[half:]))
}

func presence(ids []string, found []*Instance, err error) []batch.Result[bool] {
	listed := lo.KeyBy(found, func(i *Instance) string { return i.ID })
	return lo.Map(ids, func(id string, _ int) batch.Result[bool] {
		return batch.Result[bool]{Value: listed[id] != nil, Err: err}
	})
}

// terminateTogether halves a batch that EC2 turns down, since one unknown or protected instance fails them all.
func (s *Instances) terminateTogether(ctx context.Context, ids []string) []batch.Result[struct{}] {
	_, err := s.API.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: lo.Uniq(ids)})
	if code := sdk.Code(err); len(ids) == 1 || code == "" || code == throttled || isOutage(err) {
		return batch.Same(len(ids), struct{}{}, err)
	}
	half := len(ids) / 2
	return slices.Concat(s.terminateTogether(ctx, ids[:half]), s.terminateTogether(ctx, ids[half:]))
}

// isOutage reports whether EC2 failed through a fault of its own.
func isOutage(err error) bool {
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	return ok && response.HTTPStatusCode() >= http.StatusInternalServerError && sdk.Code(err) != throttled
}
