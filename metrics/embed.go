package metrics

import _ "embed"

var (
	//go:embed rules.yml
	rules string
	//go:embed dashboard.json
	dashboard string
)

// Rules returns the alert rules, as a Prometheus rule file.
func Rules() string { return rules }

// Dashboard returns the Grafana dashboard, as JSON to import.
func Dashboard() string { return dashboard }
