package sdk

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
)

// metadataTimeout is short, since on Fargate and behind a hop limit nothing answers.
const metadataTimeout = 3 * time.Second

func regionOfInstance(ctx context.Context, cfg aws.Config) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	out, err := imds.NewFromConfig(cfg).GetRegion(ctx, nil)
	if err != nil {
		return "", fmt.Errorf("no AWS region is configured: set AWS_REGION. Instance metadata, which Fargate lacks, gave none: %w", err)
	}
	return out.Region, nil
}
