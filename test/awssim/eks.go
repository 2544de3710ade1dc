package awssim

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
		Name: cluster.Name, ARN: "arn:aws:eks:" + Region + ":" + account + ":cluster/" + cluster.Name, Status: "ACTIVE",
		Endpoint: cluster.Endpoint, Version: cluster.Version,
		CA:      map[string][]byte{"data": cluster.CA},
		Network: map[string]string{"ipFamily": "ipv4", "serviceIpv4Cidr": serviceCIDR},
	}}, nil
}
