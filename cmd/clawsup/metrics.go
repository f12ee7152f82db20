package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/metrics"
)

func (a *app) metricsCommand() *cobra.Command {
	printer := func(use, short, file, text string) *cobra.Command {
		return &cobra.Command{
			Use:     use,
			Short:   short,
			Example: "  clawsup metrics " + use + " > " + file,
			Args:    cobra.NoArgs,
			RunE: func(*cobra.Command, []string) error {
				_, err := io.WriteString(a.stdout, text)
				return err
			},
		}
	}
	rules := printer("rules", "Print the alert rules for Prometheus", "clawsup.rules.yml", metrics.Rules())
	dashboard := printer("dashboard", "Print the dashboard for Grafana", "clawsup.json", metrics.Dashboard())
	return parent("metrics", "Print the Prometheus alert rules or the Grafana dashboard",
		rules.Example+"\n"+dashboard.Example, rules, dashboard)
}
