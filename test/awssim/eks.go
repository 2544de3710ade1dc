package awssim

func (s *Simulator) clusterARN() string {
	return "arn:aws:eks:" + Region + ":" + account + ":cluster/" + s.options.Cluster.Name
}

// Upgrade has EKS report another minor version, and publishes its images. The real API server stays as it is.
func (s *Simulator) Upgrade(version string) {
	s.change(func() {
		s.options.Cluster.Version = version
		s.images = append(s.images, publishedImages(version, firstRelease)...)
	})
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
