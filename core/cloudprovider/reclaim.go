package cloudprovider

// AnnotationReclaimedAt, on a claim, holds the RFC 3339 time at which the cloud will take its
// instance, drained or not.
const AnnotationReclaimedAt = "dovetail.sh/reclaimed-at"
