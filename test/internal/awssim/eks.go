package awssim

import "github.com/samber/lo"

func (s *Simulator) clusterARN() string {
	return "arn:aws:eks:" + Region + ":" + account + ":cluster/" + s.options.Cluster.Name
}

// SetVersion has EKS report another minor version, with images, and returns the last. The real API server stays as it is.
func (s *Simulator) SetVersion(version string) (last string) {
	s.change(func() {
		last, s.options.Cluster.Version = s.options.Cluster.Version, version
		s.images = lo.UniqBy(append(s.images, publishedImages(version, firstRelease)...), func(i image) string { return i.ID })
	})
	return last
}

func (s *Simulator) describeCluster(p params) (reply, error) {
	cluster := s.options.Cluster
	if p.get("Name") != cluster.Name {
		return nil, fail("ResourceNotFoundException", "No cluster found for name: %s.", p.get("Name"))
	}
	type wire struct {
		Name     string            `json:"name"`
		ARN      string            `json:"arn"`
		Status   string            `json:"status"`
		Endpoint string            `json:"endpoint"`
		Version  string            `json:"version"`
		CA       map[string][]byte `json:"certificateAuthority"`
		Network  map[string]string `json:"kubernetesNetworkConfig"`
	}
	return map[string]wire{"cluster": {
		Name: cluster.Name, ARN: s.clusterARN(), Status: "ACTIVE",
		Endpoint: cluster.Endpoint, Version: cluster.Version,
		CA:      map[string][]byte{"data": cluster.CA},
		Network: map[string]string{"ipFamily": "ipv4", "serviceIpv4Cidr": serviceCIDR},
	}}, nil
}
