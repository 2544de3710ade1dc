package awssim

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

const (
	firstRelease = "2026-07-01"
	midnight     = "T00:00:00.000Z"
	imageOwner   = "602401143452"
)

type image struct {
	ID           string `xml:"imageId"`
	Name         string `xml:"name"`
	Architecture string `xml:"architecture"`
	State        string `xml:"imageState"`
	Created      string `xml:"creationDate"`
	Owner        string `xml:"imageOwnerId"`
	OwnerAlias   string `xml:"imageOwnerAlias"`
	RootDevice   string `xml:"rootDeviceName"`

	// variant decides which drivers the image has: standard, nvidia or neuron.
	variant    string
	system     *system
	parameters []string
	// announced is when its parameters were written.
	announced time.Time
}

// ReleaseImages publishes and recommends new AL2023 images, dated such as 2026-08-01.
func (s *Simulator) ReleaseImages(date string) {
	s.change(func() { s.images = append(s.images, publishedImages(s.options.Cluster.Version, date)...) })
}

// ReleaseNextImages is ReleaseImages for the day after the newest release, so the images are old
// enough for any usual minimum age. It returns the release as an alias names it, such as v20260702.
func (s *Simulator) ReleaseNextImages() (release string) {
	s.change(func() {
		newest := lo.MaxBy(s.images, func(a, b image) bool { return a.announced.After(b.announced) })
		date := newest.announced.AddDate(0, 0, 1)
		s.images = append(s.images, publishedImages(s.options.Cluster.Version, date.Format(time.DateOnly))...)
		release = date.Format("v20060102")
	})
	return release
}

// AnnounceImages is ReleaseImages for images that were built on that date, and are recommended only now.
func (s *Simulator) AnnounceImages(built string) {
	s.change(func() {
		for _, published := range publishedImages(s.options.Cluster.Version, built) {
			published.announced = time.Now()
			s.images = append(s.images, published)
		}
	})
}

// WithdrawImages removes the images that were built on that date, so that those before them are recommended again.
func (s *Simulator) WithdrawImages(built string) {
	s.change(func() {
		s.images = slices.DeleteFunc(s.images, func(i image) bool { return i.Owner == imageOwner && i.Created == built+midnight })
	})
}

// AddImage returns the ID of a new x86 image of the account's own, built on AL2023.
func (s *Simulator) AddImage(name, date string) (id string) {
	s.change(func() {
		id = s.newID("ami")
		s.images = append(s.images, image{
			ID: id, Name: name, Architecture: "x86_64", State: "available", Created: date + midnight, Owner: account, OwnerAlias: "self", RootDevice: "/dev/xvda", system: al2023,
		})
	})
	return id
}

func publishedImages(version, date string) []image {
	var images []image
	for _, build := range [][2]string{{"x86_64", "standard"}, {"x86_64", "nvidia"}, {"x86_64", "neuron"}, {"arm64", "standard"}, {"arm64", "nvidia"}} {
		arch, variant := build[0], build[1]
		name := fmt.Sprintf("amazon-eks-node-al2023-%s-%s-%s-v%s", arch, variant, version, strings.ReplaceAll(date, "-", ""))
		folder := fmt.Sprintf("/aws/service/eks/optimized-ami/%s/amazon-linux-2023/%s/%s/", version, arch, variant)
		images = append(images, image{
			ID: fmt.Sprintf("ami-0a12023a0%08x", crc32.ChecksumIEEE([]byte(name))), Name: name, Architecture: arch,
			State: "available", Created: date + midnight, Owner: imageOwner, OwnerAlias: "amazon", RootDevice: "/dev/xvda",
			system: al2023, variant: variant, parameters: []string{folder + "recommended/image_id", folder + name + "/image_id"},
			announced: lo.Must(time.Parse(time.DateOnly, date)),
		})
	}
	return images
}

// otherImages are Bottlerocket's, for its alias, and one of AL2, which has no alias after Kubernetes 1.32.
func otherImages(version string) []image {
	built := func(name, arch string, os *system, parameters ...string) image {
		return image{
			ID: fmt.Sprintf("ami-0b07713e0%08x", crc32.ChecksumIEEE([]byte(name))), Name: name, Architecture: arch, State: "available",
			Created: "2026-06-01" + midnight, Owner: imageOwner, OwnerAlias: "amazon", RootDevice: "/dev/xvda", system: os, parameters: parameters,
		}
	}
	images := []image{built("amazon-eks-node-1.32-v20251120", "x86_64", al2)}
	for _, arch := range []string{"x86_64", "arm64"} {
		folder := "/aws/service/bottlerocket/aws-k8s-" + version + "/" + arch + "/"
		images = append(images, built("bottlerocket-aws-k8s-"+version+"-"+arch+"-v1.50.0-0a1b2c3d", arch, bottlerocket, folder+"latest/image_id", folder+"1.50.0/image_id"))
	}
	return images
}

func (s *Simulator) describeImages(p params) (reply, error) {
	owners := p.strings("Owner")
	owned := lo.Filter(s.images, func(i image, _ int) bool {
		return len(owners) == 0 || slices.Contains(owners, i.Owner) || slices.Contains(owners, i.OwnerAlias)
	})
	id := func(i image) string { return i.ID }
	return describe(listing[image]{
		set: "imagesSet", maxPage: 1000,
		keys: []key[image]{{"ImageId", "InvalidAMIID.NotFound", id}},
		tags: func(image) Tags { return nil },
		filters: map[string]func(image) []string{
			"image-id":     one(id),
			"name":         one(func(i image) string { return i.Name }),
			"state":        one(func(i image) string { return i.State }),
			"architecture": one(func(i image) string { return i.Architecture }),
		},
	}, p, owned, itself)
}

// getParameter is SSM's. It knows only the public parameters that name images.
func (s *Simulator) getParameter(p params) (reply, error) {
	name := p.get("Name")
	found, _, ok := lo.FindLastIndexOf(s.images, func(i image) bool { return slices.Contains(i.parameters, name) })
	if !ok {
		return nil, fail("ParameterNotFound", "Parameter %s not found.", name)
	}
	type parameter struct {
		Name, Type, Value string
		LastModifiedDate  int64
	}
	return struct{ Parameter parameter }{parameter{name, "String", found.ID, found.announced.Unix()}}, nil
}
