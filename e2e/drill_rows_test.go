package e2e

import "slices"

// drillRows is the whole drill. This file is only that list, and belongs to no one subject:
// whoever adds faults writes them in a drill_NAME_test.go of their own, and adds one line here.
func drillRows() []drillRow {
	return slices.Concat(
		gatewayProcessDrills(),
		gatewaySetupDrills(),
		agentDrills(),
		restartDrills(),
		jobDrills(),
		cronDrills(),
		componentDrills(),
		spendDrills(),
		clawsupDrills(),
		daemonDrills(),
		storageDrills(),
		clockDrills(),
		overlapDrills(),
		chatDrills(),
	)
}
